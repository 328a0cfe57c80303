/*
 * Live blocks by request ID. Requests are nearly consecutive and most blocks die young, so a
 * block lives in a ring at its request's low bits until a newer one needs that slot.
 */
#pragma once

#include "host/trace/model.h"
#include "host/util/id_map.h"
#include "shared/base/compiler.h"
#include "shared/base/invariant.h"

enum {
	BLOCK_TABLE_LOOKAHEAD = 32
};

struct block_table {
	struct trace_block *ring;
	uint64_t mask;
	size_t count;
	ARRAY(struct trace_block) old; /* unused entries have request 0 and chain by `address` */
	size_t first_unused;           /* index + 1 */
	struct id_map old_index;
	uint64_t highest_old; /* request */
};

void block_table_init(struct block_table *table);
void block_table_free(struct block_table *table);
/* Visits each block once, in no order; `*position` starts at 0. NULL at the end. */
const struct trace_block *block_table_next(const struct block_table *table, size_t *position);

struct trace_block *block_table_make_room(struct block_table *table, uint64_t request);
const struct trace_block *block_table_find_old(const struct block_table *table, uint64_t request);
bool block_table_take_old(struct block_table *table, uint64_t request, struct trace_block *block);

/* NULL if no live block has this request. Valid until the table changes. */
static inline const struct trace_block *block_table_find(const struct block_table *table,
                                                         uint64_t request)
{
	const struct trace_block *slot = &table->ring[request & table->mask];

	if (request && slot->request == request)
		return slot;
	return request <= table->highest_old ? block_table_find_old(table, request) : NULL;
}

static inline void block_table_add(struct block_table *table, const struct trace_block *block)
{
	struct trace_block *slot = &table->ring[block->request & table->mask];

	__builtin_prefetch(slot + BLOCK_TABLE_LOOKAHEAD, 1);
	if (unlikely(slot->request))
		slot = block_table_make_room(table, block->request);
	*slot = *block;
	table->count++;
}

/* Removes the block and gives it; false if it is not live. `request` is not 0. */
static inline bool block_table_take(struct block_table *table, uint64_t request,
                                    struct trace_block *block)
{
	struct trace_block *slot = &table->ring[request & table->mask];

	invariant(request);
	if (unlikely(slot->request != request))
		return block_table_take_old(table, request, block);
	__builtin_prefetch(slot + BLOCK_TABLE_LOOKAHEAD, 1);
	__builtin_prefetch(slot - BLOCK_TABLE_LOOKAHEAD, 1);
	*block = *slot;
	slot->request = 0;
	table->count--;
	return true;
}
