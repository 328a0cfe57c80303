/* Questions about the blocks that the debug heap holds. */
#pragma once

#include "shared/heap/block.h"
#include "shared/system/pages.h"

/* Whether the address lies in memory of this heap. */
bool heap_owns(const void *pointer);
/* The lowest stretch of such memory that overlaps `range`. */
bool heap_first_span(struct range range, struct range *span);
/* The block, live or freed, whose bytes or guards hold the address. */
bool heap_find(const void *pointer, struct heap_block *block);
/* The live block that begins exactly there. */
bool heap_find_live(const void *pointer, struct heap_block *block);
/* Of the block that begins there; 0 unless it asked for more than every block has. */
unsigned heap_alignment_log2(const void *start);
/* False if the pointer is not the start of a live block. */
bool heap_set_type(const void *pointer, enum block_type type);
/* Three bits in a live block's header for a leak scan to use; 0 in a new block. */
void heap_set_scan_mark(const void *start, unsigned mark);

/*
 * Call these with the slow lock held, if other threads use the heap. They pass over a block that
 * changes while they look at it.
 * The check covers every guard and every quarantined byte, and returns how many blocks are damaged;
 * each damage is reported only once. The walk visits the live blocks, in no useful order.
 */
size_t heap_check(enum error_moment moment, uint32_t stack);
void heap_walk(void (*visit)(const struct heap_block *block, void *context), void *context);
