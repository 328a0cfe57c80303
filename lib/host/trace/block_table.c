#include "host/trace/block_table.h"

#include "shared/system/cpu.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
	FIRST_RING_SIZE = 256,
	SMALLEST_ON_HUGE_PAGES = 8 << 20
};

void block_table_init(struct block_table *table)
{
	*table = (struct block_table){ .ring = xcalloc(FIRST_RING_SIZE, sizeof *table->ring),
		                       .mask = FIRST_RING_SIZE - 1 };
}

void block_table_free(struct block_table *table)
{
	free(table->ring);
	array_free(&table->old);
	id_map_free(&table->old_index);
}

/* All of a ring gets touched, and a big one spends more time on page faults than on blocks. */
static void prefer_huge_pages(void *memory, size_t size)
{
	uintptr_t start = ROUND_DOWN((uintptr_t)memory, PAGE_BYTES);

	if (size >= SMALLEST_ON_HUGE_PAGES)
		madvise((void *)start, (uintptr_t)memory + size - start, MADV_HUGEPAGE);
}

static void grow_ring(struct block_table *table)
{
	uint64_t size = table->mask + 1;
	struct trace_block *ring = xrealloc(table->ring, 2 * size * sizeof *ring);

	prefer_huge_pages(ring, 2 * size * sizeof *ring);
	for (uint64_t i = 0; i < size; i++) {
		ring[size + i] = ring[i];
		ring[ring[i].request & size ? i : size + i].request = 0;
	}
	table->ring = ring;
	table->mask = 2 * size - 1;
}

static void retire(struct block_table *table, const struct trace_block *block)
{
	size_t index = table->first_unused;

	if (index) {
		table->first_unused = table->old.items[index - 1].address;
		table->old.items[index - 1] = *block;
	} else {
		array_push(&table->old, *block);
		index = table->old.count;
	}
	*id_map_slot(&table->old_index, block->request) = index - 1;
	table->highest_old = MAX(table->highest_old, block->request);
}

struct trace_block *block_table_make_room(struct block_table *table, uint64_t request)
{
	/*
	 * Long-lived blocks that were moved to `old` do not count: they never return to the ring.
	 */
	if (table->count - table->old_index.count > table->mask / 4)
		grow_ring(table);
	struct trace_block *slot = &table->ring[request & table->mask];

	if (slot->request)
		retire(table, slot);
	return slot;
}

bool block_table_take_old(struct block_table *table, uint64_t request, struct trace_block *block)
{
	uint64_t index;

	if (!id_map_take(&table->old_index, request, &index))
		return false;
	*block = table->old.items[index];
	table->old.items[index] = (struct trace_block){ .address = table->first_unused };
	table->first_unused = index + 1;
	table->count--;
	return true;
}

const struct trace_block *block_table_find_old(const struct block_table *table, uint64_t request)
{
	const uint64_t *index = id_map_find(&table->old_index, request);

	return index ? &table->old.items[*index] : NULL;
}

const struct trace_block *block_table_next(const struct block_table *table, size_t *position)
{
	while (*position < table->old.count + table->mask + 1) {
		size_t at = (*position)++;
		const struct trace_block *block = at < table->old.count
		                                          ? &table->old.items[at]
		                                          : &table->ring[at - table->old.count];

		if (block->request)
			return block;
	}
	return NULL;
}
