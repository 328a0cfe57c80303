/* The anonymous mappings that a process has made and not yet unmapped, as its notes tell. */
#pragma once

#include "host/trace/model.h"

/* Starts zeroed. */
struct mapping_table {
	struct splay_tree_s *by_address;
	uint64_t bytes;
	/* May be NULL. Called for each mapping that loses `size` of its bytes. */
	void (*on_unmapped)(void *context, uint32_t stack, uint64_t size);
	void *context;
};

void mapping_table_free(struct mapping_table *table);
/* Passes over the notes of other kinds. A new mapping replaces what it overlaps. */
void mapping_table_take(struct mapping_table *table, const struct trace_note *note);
/* The lowest mapping that ends above `address`, or NULL. Valid until the table changes. */
const struct trace_mapping *mapping_table_next(const struct mapping_table *table, uint64_t address);
/* How many bytes of that range are mapped. */
uint64_t mapping_table_overlap(const struct mapping_table *table, uint64_t address, uint64_t size);
