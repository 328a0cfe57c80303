/* How the debug heap's callers ask for a block, and how they see one. */
#pragma once

#include "shared/base/options.h"
#include "shared/base/vocabulary.h"
#include "shared/system/cpu.h"

#include <stdbool.h>
#include <stdint.h>

#define MAX_BLOCK_SIZE ((uint64_t)1 << (ADDRESS_BITS - 1))

struct heap_cache;

/* Microsoft's numbers. A CRT block belongs to the C or C++ library. */
enum block_type {
	BLOCK_FREE,
	BLOCK_NORMAL,
	BLOCK_CRT,
	BLOCK_IGNORE,
	BLOCK_CLIENT,
	BLOCK_TYPE_COUNT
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

/*
 * Called in the thread that noticed the error. That thread may hold the slow lock, as it does
 * during heap_check(). The handler must not allocate from this heap.
 */
typedef void heap_error_handler(const struct heap_error *error);
