/* How events become bytes; heaptrace-trace(5) has the whole code. */
#pragma once

#include "host/trace/model.h"
#include "host/trace/varint.h"

#include <assert.h>

/* The first byte of a chunk's COLUMN_CALLS: what its events are predicted from. */
enum {
	START_REUSING = 0x85, /* nothing yet, and the allocator reuses freed blocks at once */
	START_ASCENDING,      /* nothing yet, and it goes through each size's slots in order */
	START_CONTINUED       /* all that the chunks before have taught */
};

/*
 * The first byte of each entry in COLUMN_CALLS, from the low bits to the high:
 *
 *   an allocation:  | enum address_code 2 | other stack 1 | enum shape_code 2 | 0 3 |
 *   a free:         | number 4 | call 2 | enum free_stack_code 2 |
 */
enum {
	OP_ADDRESS_MASK = 3,
	OP_OTHER_STACK = 4,
	OP_SHAPE_SHIFT = 3,

	OP_TIME = 0x18,
	OP_THREAD,
	OP_NOTE,
	OP_LATER_NOTE, /* of a kind that a later release adds: COLUMN_RARE has its size and bytes */
	OP_UNUSUAL,  /* COLUMN_RARE has the next allocation's alignment, and the requests skipped */
	OP_ODD_FREE, /* COLUMN_RARE has twice the next free's call, plus 1 if it is resized */
	OP_LOW_THREAD = 0x20, /* plus its number */
	OP_FIRST_FREE = 0x40,
	LOW_THREADS = OP_FIRST_FREE - OP_LOW_THREAD,

	OP_FAR_FREE = 0x0F, /* in place of the number, whose excess is in COLUMN_FREED */
	OP_CALL_SHIFT = 4,
	OP_CALL_MASK = 3,
	OP_CALL_RESIZES = CALL_COUNT - CALL_FREE, /* the others count from CALL_FREE */
	OP_STACK_SHIFT = 6
};

static_assert(OP_CALL_RESIZES == OP_CALL_MASK, "three calls free, and realloc");

enum address_code {
	ADDRESS_EXPECTED, /* its class's last freed; if slots ascend, one more of its last step */
	ADDRESS_FRESH,
	ADDRESS_REUSED, /* COLUMN_ADDRESSES has its depth in the class's frees, or else its place */
	ADDRESS_DISTANT /* 1 plus the distance from the class's last, or 0: see COLUMN_RARE */
};

/* A call and a size, as the last allocation with that stack had them. */
enum shape_code {
	SHAPE_SAME,
	SHAPE_OTHER_SIZE,
	SHAPE_OTHER_CALL
};

enum free_stack_code {
	FREE_WITHOUT_STACK = 1,
	FREE_WITH_EXPECTED_STACK,
	FREE_WITH_OTHER_STACK
};

/* What a block takes in glibc's heap: in units of 16 bytes. */
static inline uint64_t granules(uint64_t size)
{
	return size <= 8 ? 2 : (size + 23) / 16;
}

/* The same in the debug heap, with the gap of 32 bytes that most small blocks have. */
static inline uint64_t guarded_granules(uint64_t size)
{
	return (size + 47) / 16;
}

/* Only the smallest blocks are less than 16 bytes apart. */
static inline unsigned address_unit_log2(uint64_t size)
{
	return size <= 8 ? 3 : 4;
}

/* A freed block is named by its distance from the newest block or from the last one freed. */
struct last_requests {
	uint64_t allocated, freed;
};

static inline uint64_t encode_freed(const struct last_requests *last, uint64_t request)
{
	uint64_t from_newest = zigzag(last->allocated - request) << 1;
	uint64_t from_freed = zigzag(request - last->freed) << 1 | 1;

	return from_newest < from_freed ? from_newest : from_freed;
}

static inline uint64_t decode_freed(const struct last_requests *last, uint64_t code)
{
	uint64_t distance = unzigzag(code >> 1);

	return code & 1 ? last->freed + distance : last->allocated - distance;
}

enum {
	LANE_COUNT = 16,
	CLASS_COUNT = 64,
	NOTE_MAX_SIZE = 20 * VARINT_MAX + ERROR_BYTES_KEPT
};

static inline size_t class_of_granules(uint64_t count)
{
	return likely(count < CLASS_COUNT) ? count : count % 2;
}

/* `*last_request` carries from note to note within a chunk, starting at 0. */
uint8_t *note_encode(uint8_t *out, const struct trace_note *note, uint64_t *last_request);
/* Reads at most NOTE_MAX_SIZE bytes. False if a field is out of range. */
bool note_decode(const uint8_t **in, struct trace_note *note, uint64_t *last_request,
                 size_t stack_count);
