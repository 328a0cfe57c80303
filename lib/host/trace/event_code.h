/* How events become numbers. The writer and the reader make the same predictions from here. */
#pragma once

#include "host/trace/model.h"
#include "host/trace/varint.h"

#include <assert.h>

/* The first byte of each entry in COLUMN_CALLS. */
enum {
	OP_CALL_MASK = 0x0F,
	OP_FREE = 0x10,
	OP_RESIZED = 0x20,
	OP_UNUSUAL = 0x40, /* COLUMN_RARE has the alignment, and the step between requests */
	OP_CONTROL = 0x80,
	OP_TIME = OP_CONTROL,
	OP_THREADS, /* from here on COLUMN_THREADS names each event's thread, so far 1 */
	OP_NOTE,
	OP_LATER_NOTE /* of a kind that a later release adds: COLUMN_RARE has its size and bytes */
};

static_assert(CALL_COUNT <= OP_CALL_MASK + 1, "an enum heap_call is stored in the low four bits");

enum {
	LANE_COUNT = 16,
	CLASS_COUNT = 64,
	RECENT_FREES = 7,
	ADDRESS_LAST_FREED = 0,
	ADDRESS_AFTER_PREVIOUS,
	ADDRESS_UNALIGNED, /* the address itself is in COLUMN_RARE */
	ADDRESS_FIRST_DELTA
};

/* Allocators reuse a size's last freed block, or move on from the last one they gave. */
struct class_history {
	uint64_t last_allocated;
	uint64_t top;
	uint64_t freed[RECENT_FREES + 1]; /* a stack that wraps around */
};

/* What is remembered of one thread, or of several that share a lane. Zeroed for each chunk. */
struct lane {
	uint64_t last_request, last_freed_request;
	uint64_t after_previous;
	struct class_history classes[CLASS_COUNT];
};

/* What a block takes in glibc's heap and, when small, in ours: in units of 16 bytes. */
static inline uint64_t granules(uint64_t size)
{
	uint64_t count = (size + 23) / 16;

	return count < 2 ? 2 : count;
}

static inline struct class_history *history_of(struct lane *lane, uint64_t size)
{
	uint64_t count = granules(size);

	return &lane->classes[count < CLASS_COUNT ? count : count % 2];
}

static inline void remember_free(struct lane *lane, const struct trace_block *block)
{
	struct class_history *history = history_of(lane, block->size);

	history->freed[++history->top & RECENT_FREES] = block->address;
	lane->last_freed_request = block->request;
}

static inline void remember_allocation(struct lane *lane, struct class_history *history,
                                       const struct trace_block *block, uint64_t code)
{
	history->top -= code == ADDRESS_LAST_FREED;
	history->last_allocated = block->address;
	lane->after_previous = block->address + 16 * granules(block->size);
	lane->last_request = block->request;
}

static inline uint64_t encode_address(const struct lane *lane, const struct class_history *history,
                                      uint64_t address)
{
	int64_t delta = (int64_t)(address - history->last_allocated);
	uint64_t code = ADDRESS_FIRST_DELTA + zigzag((uint64_t)(delta >> 3));

	code = delta & 7 ? ADDRESS_UNALIGNED : code;
	code = address == lane->after_previous ? ADDRESS_AFTER_PREVIOUS : code;
	return address == history->freed[history->top & RECENT_FREES] ? ADDRESS_LAST_FREED : code;
}

static inline uint64_t decode_address(const struct lane *lane, const struct class_history *history,
                                      uint64_t code)
{
	uint64_t address = history->last_allocated + (unzigzag(code - ADDRESS_FIRST_DELTA) << 3);

	address = code == ADDRESS_AFTER_PREVIOUS ? lane->after_previous : address;
	return code == ADDRESS_LAST_FREED ? history->freed[history->top & RECENT_FREES] : address;
}

/* A freed block is named by its distance from the newest block or from the last one freed. */
static inline uint64_t encode_freed(const struct lane *lane, uint64_t request)
{
	uint64_t from_newest = zigzag(lane->last_request - request) << 1;
	uint64_t from_freed = zigzag(request - lane->last_freed_request) << 1 | 1;

	return from_newest < from_freed ? from_newest : from_freed;
}

static inline uint64_t decode_freed(const struct lane *lane, uint64_t code)
{
	uint64_t distance = unzigzag(code >> 1);

	return code & 1 ? lane->last_freed_request + distance : lane->last_request - distance;
}

enum {
	NOTE_MAX_SIZE = 20 * VARINT_MAX + ERROR_BYTES_KEPT
};

/* `*last_request` carries from note to note within a chunk, starting at 0. */
uint8_t *note_encode(uint8_t *out, const struct trace_note *note, uint64_t *last_request);
/* Reads at most NOTE_MAX_SIZE bytes. False if a field is out of range. */
bool note_decode(const uint8_t **in, struct trace_note *note, uint64_t *last_request,
                 size_t stack_count);
