/*
 * The debug heap: one per process, on memory from mmap. It knows stacks only as numbers.
 * Each thread allocates and frees through a cache of its own; any thread may free any block.
 */
#pragma once

#include "shared/heap/cache_pool.h"
#include "shared/heap/huge.h"
#include "shared/heap/inspect.h"
#include "shared/heap/page_guards.h"

/* Once, before all else. Takes the fill and the quarantine's size. */
void heap_start(const struct heap_options *options, heap_error_handler *handler);

/* NULL without memory; leaves errno alone. Reports damage that it finds in a reused slot. */
void *heap_allocate(struct heap_cache *cache, const struct heap_request *request);
/* For when memory runs out. It empties the quarantine. */
void heap_unmap_unused(struct heap_cache *cache);

/*
 * Freeing takes two steps, so that the caller can log or copy the block in between.
 * The first reports any error, marks the block freed and describes it. If it returns false, the
 * pointer was no live block and nothing changed. The second fills and quarantines the block at
 * `block->address`, which is not `pointer` after delete of an array, or delete[] of an object.
 */
bool heap_begin_free(void *pointer, enum heap_call call, uint32_t stack, struct heap_block *block);
void heap_finish_free(struct heap_cache *cache, void *pointer);
/* In place of the second step: the block is never used again. False if it is too big for that. */
bool heap_keep_freed(void *pointer);

/* The program is changing the protection of that page. It may free the block without undoing that.
 */
void heap_note_protection(const void *page);

/*
 * A realloc moves its block, so that stale pointers are caught. Only a big block that is resized
 * again and again may stay: then this gives it the request's size, ID and stack, and returns true.
 */
bool heap_resize_in_place(const struct heap_block *block, const struct heap_request *request);
