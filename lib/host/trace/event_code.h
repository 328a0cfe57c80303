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
	OP_OTHER_STACK =
		0x40, /* the step from the lane's last stack follows; else a free has none */
	OP_CONTROL = 0x80,
	OP_TIME = OP_CONTROL,
	OP_THREAD,
	OP_NOTE,
	OP_LATER_NOTE, /* of a kind that a later release adds: COLUMN_RARE has its size and bytes */
	OP_UNUSUAL, /* COLUMN_RARE has the next allocation's alignment, and the requests skipped */
	OP_LOW_THREAD = 0x88, /* plus its number */
	/* A plain free or delete of a nearby block, which needs nothing in COLUMN_FREED. */
	OP_NEAR_FREE = 0xA0,
	LOW_THREADS = OP_NEAR_FREE - OP_LOW_THREAD,
	NEAR_FREE_CODES = 16,
	NEAR_FREE_OTHER_STACK = NEAR_FREE_CODES,
	NEAR_FREES_PER_CALL = 2 * NEAR_FREE_CODES,

	OP_OLD_UNUSUAL = OP_OTHER_STACK, /* as OP_UNUSUAL, but for this allocation */
	OP_OLD_THREADS = OP_THREAD /* from here on COLUMN_OLD_THREADS names each event's thread */
};

static_assert(CALL_COUNT <= OP_CALL_MASK + 1, "an enum heap_call is stored in the low four bits");
static_assert(OP_NEAR_FREE + (CALL_COUNT - CALL_FREE) * NEAR_FREES_PER_CALL == 0x100,
              "they fill the byte");

enum {
	LANE_COUNT = 16,
	CLASS_COUNT = 64,
	RECENT_FREES = 7,
	FREE_RING_SIZE = 4096,
	ADDRESS_LAST_FREED = 0,
	ADDRESS_NEXT_FRESH,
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
	uint64_t next_fresh; /* behind its last block that was not its class's last freed */
	uint32_t last_stack;
	uint32_t last_reused; /* a place in the ring of frees */
	struct class_history classes[CLASS_COUNT];
};

/* What a block takes in glibc's heap and, when small, in ours: in units of 16 bytes. */
static inline uint64_t granules(uint64_t size)
{
	uint64_t count = (size + 23) / 16;

	return count + (count < 2);
}

static inline struct class_history *history_of(struct lane *lane, uint64_t size)
{
	uint64_t count = granules(size);

	return &lane->classes[likely(count < CLASS_COUNT) ? count : count % 2];
}

/* Whatever its size, a block mostly begins where a freed one did, and in much their order. */
struct free_ring {
	uint32_t top;
	uint64_t addresses[FREE_RING_SIZE];
};

static ALWAYS_INLINE void remember_free(struct lane *lane, struct free_ring *ring,
                                        const struct trace_block *block)
{
	struct class_history *history = history_of(lane, block->size);

	history->freed[++history->top & RECENT_FREES] = block->address;
	ring->top = (ring->top + 1) % FREE_RING_SIZE;
	ring->addresses[ring->top] = block->address;
	lane->last_freed_request = block->request;
}

static ALWAYS_INLINE void remember_allocation(struct lane *lane, struct class_history *history,
                                              const struct trace_block *block, bool is_last_freed)
{
	history->top -= is_last_freed;
	history->last_allocated = block->address;
	lane->next_fresh =
		is_last_freed ? lane->next_fresh : block->address + 16 * granules(block->size);
}

/* Only the smallest blocks are less than 16 bytes apart. */
static inline unsigned address_unit_log2(uint64_t size)
{
	return size <= 8 ? 3 : 4;
}

/* A place in the ring is named by its distance from the top or from the lane's last one. */
static inline uint64_t encode_reused(const struct lane *lane, const struct free_ring *ring,
                                     uint32_t place)
{
	int64_t step = (place - lane->last_reused + FREE_RING_SIZE / 2) % FREE_RING_SIZE;
	uint64_t from_top = (uint64_t)((ring->top - place) % FREE_RING_SIZE) << 1;
	uint64_t from_last = zigzag((uint64_t)(step - FREE_RING_SIZE / 2)) << 1 | 1;

	return from_top < from_last ? from_top : from_last;
}

static inline uint32_t decode_reused(const struct lane *lane, const struct free_ring *ring,
                                     uint64_t code)
{
	return (code & 1 ? lane->last_reused + unzigzag(code >> 1) : ring->top - (code >> 1)) %
	       FREE_RING_SIZE;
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
