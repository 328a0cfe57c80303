#include "host/trace/mapping_table.h"

#include "shared/base/compiler.h"

#include <libiberty/splay-tree.h>
#include <sys/param.h>

/* Mappings are keyed by their ends, so that the successor of an address is the first above it. */
static uint64_t end_of(const struct trace_mapping *mapping)
{
	return mapping->address + mapping->size;
}

static int compare_ends(splay_tree_key a, splay_tree_key b)
{
	return ORDER(a, b);
}

static void free_mapping(splay_tree_value mapping)
{
	free((void *)mapping);
}

void mapping_table_free(struct mapping_table *table)
{
	if (table->by_address)
		splay_tree_delete(table->by_address);
	table->by_address = NULL;
	table->bytes = 0;
}

const struct trace_mapping *mapping_table_next(const struct mapping_table *table, uint64_t address)
{
	splay_tree_node node =
		table->by_address ? splay_tree_successor(table->by_address, address) : NULL;

	return node ? (const struct trace_mapping *)node->value : NULL;
}

uint64_t mapping_table_overlap(const struct mapping_table *table, uint64_t address, uint64_t size)
{
	const struct trace_mapping *mapping;
	uint64_t end = address + size;
	uint64_t overlap = 0;

	for (; address < end && (mapping = mapping_table_next(table, address)) &&
	       mapping->address < end;
	     address = end_of(mapping))
		overlap += MIN(end, end_of(mapping)) - MAX(address, mapping->address);
	return overlap;
}

static void insert(struct mapping_table *table, uint64_t start, uint64_t end, uint32_t stack)
{
	struct trace_mapping mapping = { .address = start, .size = end - start, .stack = stack };

	if (start >= end)
		return;
	if (!table->by_address)
		table->by_address = splay_tree_new(compare_ends, NULL, free_mapping);
	splay_tree_insert(table->by_address, end,
	                  (splay_tree_value)xmemdup(&mapping, sizeof mapping, sizeof mapping));
	table->bytes += mapping.size;
}

static void remove_range(struct mapping_table *table, uint64_t start, uint64_t end)
{
	const struct trace_mapping *found;

	while (start < end && (found = mapping_table_next(table, start)) && found->address < end) {
		struct trace_mapping old = *found;
		uint64_t before = table->bytes;

		splay_tree_remove(table->by_address, end_of(&old));
		table->bytes -= old.size;
		insert(table, old.address, start, old.stack);
		insert(table, end, end_of(&old), old.stack);
		if (table->on_unmapped)
			table->on_unmapped(table->context, old.stack, before - table->bytes);
	}
}

void mapping_table_take(struct mapping_table *table, const struct trace_note *note)
{
	const struct trace_mapping *mapping = &note->mapping;

	if (!note_is_of_mapping(note))
		return;
	remove_range(table, mapping->old_address, mapping->old_address + mapping->old_size);
	remove_range(table, mapping->address, end_of(mapping));
	if (note->kind != NOTE_MUNMAP)
		insert(table, mapping->address, end_of(mapping), mapping->stack);
}
