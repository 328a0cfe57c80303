/* The anonymous memory that the gated processes mapped for themselves, by call site. */
#pragma once

#include "host/stacks/call_site.h"

struct mapping_site {
	const struct frame *frame; /* NULL for calls without a stack */
	uint64_t calls, mapped_bytes, live_bytes;
	uint64_t peak_bytes; /* at the peak of the process that had most mapped */
};

/* Starts zeroed. */
struct mapping_sites {
	ARRAY(struct mapping_site) all;
	struct id_map index; /* + 1 */
	uint64_t peak_bytes;
};

void mapping_sites_free(struct mapping_sites *sites);
void mapping_sites_add(struct mapping_sites *sites, struct call_sites *call_sites,
                       const struct trace_process *process);
/* A copy of `all`, with the biggest at the peak first. The caller frees it. */
struct mapping_site *mapping_sites_rank(const struct mapping_sites *sites);
