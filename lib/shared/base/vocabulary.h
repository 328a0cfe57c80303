/* The words that the heap, the runtime and the trace share. The numbers are stored in traces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum heap_mode {
	MODE_DEBUG,
	MODE_RELEASE,
	MODE_IMPORTED,
	MODE_COUNT
};

/* The entry point that the program called. Aligned forms of new differ by their alignment. */
enum heap_call {
	CALL_MALLOC,
	CALL_CALLOC,
	CALL_REALLOC,
	CALL_MEMALIGN,
	CALL_POSIX_MEMALIGN,
	CALL_ALIGNED_ALLOC,
	CALL_VALLOC,
	CALL_PVALLOC,
	CALL_NEW,
	CALL_NEW_NOTHROW,
	CALL_NEW_ARRAY,
	CALL_NEW_ARRAY_NOTHROW,
	CALL_POOL, /* takes or returns a piece of the program's own pool */
	CALL_FREE,
	CALL_DELETE,
	CALL_DELETE_ARRAY,
	CALL_COUNT
};

/* A block must be released by a call of the family that allocated it. */
enum heap_family {
	FAMILY_MALLOC,
	FAMILY_NEW,
	FAMILY_NEW_ARRAY,
	FAMILY_POOL
};

static inline enum heap_family call_family(enum heap_call call)
{
	static const uint8_t families[CALL_COUNT] = {
		[CALL_NEW] = FAMILY_NEW,
		[CALL_NEW_NOTHROW] = FAMILY_NEW,
		[CALL_DELETE] = FAMILY_NEW,
		[CALL_NEW_ARRAY] = FAMILY_NEW_ARRAY,
		[CALL_NEW_ARRAY_NOTHROW] = FAMILY_NEW_ARRAY,
		[CALL_DELETE_ARRAY] = FAMILY_NEW_ARRAY,
		[CALL_POOL] = FAMILY_POOL,
	};

	return families[call];
}

enum error_kind {
	ERROR_OVERFLOW,
	ERROR_UNDERFLOW,
	ERROR_DOUBLE_FREE,
	ERROR_INVALID_FREE,
	ERROR_MISMATCHED_FREE,
	ERROR_WRITE_AFTER_FREE,
	ERROR_READ_AFTER_FREE,
	ERROR_CRASH,
	ERROR_KIND_COUNT
};

/* When an error came to light. */
enum error_moment {
	MOMENT_FREE,   /* in the call that released the block, or tried to */
	MOMENT_REUSE,  /* as the block left the quarantine, or its neighbour was touched */
	MOMENT_EXIT,   /* in the check as the process ended */
	MOMENT_CRASH,  /* at a fatal signal */
	MOMENT_CHECK,  /* in a check that the program or a snapshot asked for */
	MOMENT_ACCESS, /* at the guilty instruction, which tops detected_stack */
	MOMENT_COUNT
};

/* Where the pointer of an invalid free led. */
enum pointer_region {
	REGION_UNKNOWN,
	REGION_HEAP,
	REGION_STACK,
	REGION_STATIC,
	REGION_COUNT
};

/* What the debug heap keeps in the bytes that the program must not touch. */
enum {
	GUARD_BYTE = 0xFD,
	FREED_BYTE = 0xDD
};

/*
 * The byte that a pointer is made of, apart from an offset in its low bits; else 0. No address
 * looks like that, unless the byte is 0 or 0xFF.
 */
static inline uint8_t pointer_fill(uint64_t pointer)
{
	uint8_t top = (uint8_t)(pointer >> 56);

	return top != UINT8_MAX && pointer >> 24 == top * (uint64_t)0x0101010101 ? top : 0;
}

enum {
	ERROR_BYTES_KEPT = 32
};

struct heap_error {
	uint64_t request; /* of the block concerned; 0 if there is none */
	uint64_t address; /* of that block; without one, the bad pointer or the crash's address */
	uint64_t size;
	int64_t offset; /* of the first bad byte or the bad pointer, from the block's start */
	/*
	 * From the first damaged byte to the last; 0 if unknown or no damage. Of a mismatched free,
	 * the wrong size that delete was told; if that is 0 and the calls match, it was the
	 * alignment.
	 */
	uint64_t length;
	uint32_t stack, free_stack, detected_stack; /* 0 where there is none */
	uint8_t kind;                               /* enum error_kind */
	uint8_t moment;                             /* enum error_moment */
	uint8_t region;                             /* enum pointer_region */
	uint8_t allocated_by, released_by; /* enum heap_call; the latter only at MOMENT_FREE */
	uint8_t is_read;                   /* an overflow or underflow that only read */
	uint8_t signal;                    /* of a crash */
	uint8_t bytes[ERROR_BYTES_KEPT];   /* the first `length` bytes at `offset`, if they fit */
};

/* Of a mismatched free: the right operator delete was told the wrong size or alignment. */
static inline bool error_is_wrong_deletion(const struct heap_error *error)
{
	enum heap_family family = call_family(error->allocated_by);

	return family != FAMILY_MALLOC && family == call_family(error->released_by);
}

const char *mode_name(enum heap_mode mode);
/* "malloc", "new[]", "delete". */
const char *call_name(enum heap_call call);
const char *moment_name(enum error_moment moment);
