#include "host/analysis/profile/mapping_sites.h"

#include "host/util/hash.h"
#include "shared/base/compiler.h"

void mapping_sites_free(struct mapping_sites *sites)
{
	array_free(&sites->all);
	id_map_free(&sites->index);
}

static uint64_t key_of(const struct frame *frame)
{
	return hash_number(0, frame ? frame->identity : 0);
}

static struct mapping_site *site_at(struct mapping_sites *sites, const struct frame *frame)
{
	uint64_t *number = id_map_slot(&sites->index, key_of(frame));

	if (!*number) {
		array_push(&sites->all, (struct mapping_site){ .frame = frame });
		*number = sites->all.count;
	}
	return &sites->all.items[*number - 1];
}

void mapping_sites_add(struct mapping_sites *sites, struct call_sites *call_sites,
                       const struct trace_process *process)
{
	bool peaked_highest = process->footprint.peak_mapped_bytes > sites->peak_bytes;

	if (peaked_highest) {
		sites->peak_bytes = process->footprint.peak_mapped_bytes;
		for (size_t i = 0; i < sites->all.count; i++)
			sites->all.items[i].peak_bytes = 0;
	}
	for (size_t i = 0; i < process->mappings.count; i++) {
		const struct mapping_totals *totals = &process->mappings.items[i];
		struct mapping_site *site = site_at(sites, call_site_of(call_sites, totals->stack));

		site->calls += totals->calls;
		site->mapped_bytes += totals->mapped_bytes;
		site->live_bytes += totals->live_bytes;
		site->peak_bytes += peaked_highest ? totals->peak_bytes : 0;
	}
}

static int biggest_first(const void *left, const void *right)
{
	const struct mapping_site *a = left;
	const struct mapping_site *b = right;
	int order = ORDER(b->peak_bytes, a->peak_bytes);

	if (!order)
		order = ORDER(b->mapped_bytes, a->mapped_bytes);
	return order ? order : ORDER(key_of(a->frame), key_of(b->frame));
}

struct mapping_site *mapping_sites_rank(const struct mapping_sites *sites)
{
	struct mapping_site *ranked = xcalloc(sites->all.count + 1, sizeof *ranked);

	for (size_t i = 0; i < sites->all.count; i++)
		ranked[i] = sites->all.items[i];
	qsort(ranked, sites->all.count, sizeof *ranked, biggest_first);
	return ranked;
}
