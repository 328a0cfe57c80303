/*
 * The debug heap: one per process, on memory from mmap. It knows stacks only as numbers.
 * Each thread allocates and frees through a cache of its own; any thread may free any block.
 */
#pragma once

#include "shared/base/options.h"
#include "shared/base/vocabulary.h"
#include "shared/system/pages.h"

struct heap_cache;

/* Microsoft's numbers. A CRT block belongs to the C or C++ library. */
enum block_type {
	BLOCK_FREE,
	BLOCK_NORMAL,
	BLOCK_CRT,
	BLOCK_IGNORE,
	BLOCK_CLIENT
};

struct heap_request {
	uint64_t size;
	uint64_t request; /* not 0, below 2^48 */
	uint32_t stack;
	uint8_t alignment_log2; /* at least 16 bytes are given */
	uint8_t call;           /* enum heap_call; CALL_CALLOC gives zeroes */
	uint8_t type;           /* enum block_type */
	uint8_t guard;          /* enum guard_style, not GUARD_AUTO; falls back to GUARD_BYTES */
};

/* A copy of a block's header. */
struct heap_block {
	uint64_t request;
	uintptr_t address;
	uint64_t size;
	const struct heap_cache
		*cache; /* that it came from; NULL if it is huge or has a page guard */
	uint32_t stack, free_stack;
	uint8_t call, type;
	bool is_live;
	uint8_t scan_mark;
};

/* Called in the thread that noticed, with no lock held. It must not use this heap. */
typedef void heap_error_handler(const struct heap_error *error);

/* Once, before all else. Takes the fill and the quarantine's size. */
void heap_start(const struct heap_options *options, heap_error_handler *handler);

/* NULL without memory. A cache is never destroyed: hand it on to a later thread. */
struct heap_cache *heap_cache_create(void);

/* NULL without memory; calls no handler and leaves errno alone. */
void *heap_allocate(struct heap_cache *cache, const struct heap_request *request);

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

/*
 * A realloc moves its block, so that stale pointers are caught. Only a big block that is resized
 * again and again may stay: then this gives it the request's size, ID and stack, and returns true.
 */
bool heap_resize_in_place(const struct heap_block *block, const struct heap_request *request);
/* Otherwise: gives a new block the first bytes of an old one, which may lose them. */
void heap_move_bytes(void *to, void *from, size_t size);

/* Whether the address lies in memory of this heap. */
bool heap_owns(const void *pointer);
/* The lowest stretch of such memory that overlaps `range`. */
bool heap_first_span(struct range range, struct range *span);
/* The block, live or freed, whose bytes or guards hold the address. */
bool heap_find(const void *pointer, struct heap_block *block);
/* The live block that begins exactly there. */
bool heap_find_live(const void *pointer, struct heap_block *block);
/* False if the pointer is not the start of a live block. */
bool heap_set_type(const void *pointer, enum block_type type);
/* Three bits in a live block's header for a leak scan to use; 0 in a new block. */
void heap_set_scan_mark(const void *start, unsigned mark);

/*
 * Call these with the slow lock held, if other threads use the heap. Only heap_walk() needs them
 * stopped; the others pass over a block that changes while they look at it.
 * The check covers every guard and every quarantined byte, and returns how many blocks are damaged;
 * each damage is reported only once. The walk visits the live blocks, in no useful order.
 */
size_t heap_check(enum error_moment moment, uint32_t stack);
void heap_walk(void (*visit)(const struct heap_block *block, void *context), void *context);
void heap_walk_running(void (*visit)(const struct heap_block *block, void *context), void *context);

/*
 * For a SIGSEGV handler: if `address` lies in a page guard, reports the access, opens the page so
 * that the instruction can run again, and returns true.
 */
bool heap_fault(const void *address, bool is_write, uint32_t stack);

/*
 * Moves the page guard of each live GUARD_PAGE block from before that request one page away,
 * leaving guard bytes. libc's masked vector loads are a hundred times slower near an inaccessible
 * page.
 */
void heap_move_guards_away(uint64_t request);
/* Whether a buffer begins in or beside a block with page guards, and takes in one of them. */
bool heap_reaches_page_guard(const void *buffer, size_t size);

/* How many blocks have had a page guard. */
uint64_t heap_page_guarded(void);
