/*
 * A span is a run of 64 KiB units cut into equal slots, so that any address leads to its block in
 * constant time. The headers lie elsewhere, out of an overflow's reach.
 *
 *   ... [ front guard ][ caller's bytes ][ rear guard ][ front guard ][ next block ...
 *                      ^ a slot begins here, at a multiple of 16      ^ and ends here
 *
 * A rear guard and the front guard after it are one gap, which both neighbours rely on.
 */
#pragma once

#include "shared/base/compiler.h"
#include "shared/base/invariant.h"
#include "shared/heap/block.h"
#include "shared/heap/region.h"
#include "shared/system/cpu.h"
#include "shared/system/pages.h"

#include <assert.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
	LEAF_SHIFT = 32,
	MIN_ALIGNMENT_LOG2 = 4,
	MIN_SLOT = 32,
	MAX_SLOTS = UNIT_BYTES / MIN_SLOT,
	SPAN_LEAD = 64, /* guard bytes before the first slot */
	SMALL_FRONT_GUARD = 8,
	LARGE_FRONT_GUARD = SPAN_LEAD,
	MIN_GAP = 16,
	LARGEST_WITH_MIN_GAP = 48,
	LARGEST_WITH_MIDDLE_GAP = 56,
	LARGEST_WITH_DOUBLE_GAP = 256,
	MAX_GUARD = 4096, /* slack beyond this is neither written nor checked */
};

/*
 * Checks look only at LIVE and FREED blocks. A block is CHANGING while its guards or fill are being
 * written, so its thread may be stopped at any instruction.
 */
enum block_state {
	STATE_UNUSED,
	STATE_LIVE,
	STATE_CHANGING,
	STATE_FREED
};

/*
 * A block's parts, as bits. Damage to each is reported once, and not at all if a neighbour did it.
 */
enum damage_part {
	PART_FRONT = 1,
	PART_REAR = 2,
	PART_FILL = 4,
	PART_READ = 8,
	ALL_PARTS = 15,
	HAS_KNOWN_DAMAGE = 16 /* not a part: see known_damage.h */
};

struct block_identity {
	uint64_t request : 48;
	uint64_t call : 4;
	uint64_t type : 3;
	uint64_t alignment_log2 : 6; /* 0 if the block begins with its slot */
	uint64_t scan_mark : 3;
} __attribute__((packed, aligned(4))); /* so that a header needs no padding */

struct header {
	struct block_identity is; /* written in one store */
	uint32_t stack, free_stack;
	uint16_t slack; /* the block's size is the span's `size_base` less this */
	_Atomic uint8_t state;
	uint8_t reported_parts;
};

static_assert(sizeof(struct header) == 20, "every block pays for it");
static_assert(CALL_COUNT <= 1 << 4, "a header holds the call in four bits");
static_assert(BLOCK_TYPE_COUNT <= 1 << 3, "a header holds the type in three bits");
static_assert(MAX_SLOTS <= UINT16_MAX, "a quarantine entry holds a slot in 16 bits");

enum span_kind {
	SPAN_SLOTS,
	SPAN_HUGE,   /* one block, in no cache: see huge.h */
	SPAN_GUARDED /* one block between inaccessible pages */
};

TAILQ_HEAD(span_list, span);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps cores apart */
struct span {
	/* Constant while the span has blocks, and read by every thread that frees one. */
	char *first; /* slot 1 */
	uint64_t reciprocal;
	uint64_t slot_size, size_base;
	struct header *headers;   /* by slot, from 1 */
	struct heap_cache *owner; /* changes then only among pooled caches */
	uint32_t slot_count;
	uint32_t last_vector; /* of each block in a small slot; see small_fill.h */
	uint8_t kind, size_class, outbox;
	bool is_small; /* small slots that a block nearly fills */

	/* Under the owner's lock, or the slow lock if there is no owner. */
	_Alignas(CACHE_LINE) uint32_t free_count;
	uint32_t next_word;
	uint32_t capacity; /* of `headers` and `free_bits`; 0 if they are its own */
	struct span_list *list;
	TAILQ_ENTRY(span) link;
	uint64_t *free_bits;
	char *start, *end;
	char *marked_end; /* below it, slots that were never used hold guard bytes */
	char *zero_from;  /* from here on, nobody has written to its bytes */
	char *mapping;    /* holds the span, and is unmapped with it */
	size_t mapping_size;
	bool was_barely_used; /* before realloc read it; see huge_is_well_used() */
	bool was_protected;   /* by the program, in some of its pages */
	bool by_mprotect;     /* its guards are not the kernel's guard regions */
	bool is_watched;      /* it keeps its page guards, and is never used again */
	bool opened;          /* a stray access made us open a guard */

	struct header own_headers[2]; /* enough for a span of one slot */
	uint64_t own_bits;
};

extern struct span **span_map[(size_t)1 << (ADDRESS_BITS - LEAF_SHIFT)];

/* One slot of one span. */
struct slot_ref {
	struct span *span; /* NULL for none */
	struct header *header;
	uint32_t slot;
};

static ALWAYS_INLINE struct span *span_of(const void *pointer)
{
	uintptr_t address = (uintptr_t)pointer;
	struct span **leaf = address >> ADDRESS_BITS ? NULL : span_map[address >> LEAF_SHIFT];

	return leaf ? leaf[(uint32_t)address >> UNIT_SHIFT] : NULL;
}

static inline size_t span_size(const struct span *span)
{
	return (size_t)(span->end - span->start);
}

/* The slot that holds the address; above `slot_count` if none does. */
static ALWAYS_INLINE uint32_t slot_of(const struct span *span, const void *pointer)
{
	return (uint32_t)((uint32_t)((const char *)pointer - span->first) * span->reciprocal >>
	                  40) +
	       1;
}

static ALWAYS_INLINE char *slot_start(const struct span *span, uint32_t slot)
{
	return span->first + (slot - 1) * span->slot_size;
}

static ALWAYS_INLINE enum block_state state_of(const struct header *header)
{
	return atomic_load_explicit(&header->state, memory_order_acquire);
}

/*
 * Whoever sees the state sees the stores before it. And whoever sees one of the stores that follow
 * STATE_CHANGING must see that state, or it would take a half-written block for a damaged one.
 */
static ALWAYS_INLINE void set_state(struct header *header, enum block_state state)
{
	atomic_store_explicit(&header->state, state, memory_order_release);
	if (state == STATE_CHANGING)
		atomic_thread_fence(memory_order_release);
}

/*
 * Reads a header that another thread may change, as with a seqlock: if header_is_unchanged() is
 * true, all that was read since header_version() belongs to one block in one state.
 */
struct header_version {
	uint64_t request;
	enum block_state state;
	uint8_t reported_parts;
};

static inline struct header_version header_version(const struct header *header)
{
	struct header_version seen = { .request = header->is.request };

	atomic_thread_fence(memory_order_acquire);
	seen.reported_parts = header->reported_parts;
	/* A resize in place leaves the state alone, and ends by clearing those parts. */
	atomic_thread_fence(memory_order_acquire);
	seen.state = state_of(header);
	return seen;
}

static inline bool header_is_unchanged(const struct header *header, struct header_version seen)
{
	atomic_thread_fence(memory_order_acquire);
	if (state_of(header) != seen.state)
		return false;
	return header->is.request == seen.request;
}

/* The bytes that a block's guards cover. Either guard can be empty next to a page guard. */
struct extent {
	char *front, *start, *end, *rear_end;
};

static ALWAYS_INLINE size_t front_guard_of(const struct span *span)
{
	return span->is_small ? SMALL_FRONT_GUARD : LARGE_FRONT_GUARD;
}

static inline struct extent extent_of(const struct span *span, uint32_t slot)
{
	const struct header *header = &span->headers[slot];
	char *first = slot_start(span, slot);
	char *start = (char *)ROUND_UP((uintptr_t)first, (uintptr_t)1 << header->is.alignment_log2);
	char *end = start + (span->size_base - header->slack);

	if (span->kind == SPAN_GUARDED)
		return (struct extent){ (char *)ROUND_DOWN((uintptr_t)start, PAGE_BYTES), start,
			                end, first + span->slot_size };
	return (struct extent){ MAX(first - front_guard_of(span), start - MAX_GUARD), start, end,
		                MIN(end + MAX_GUARD,
		                    first + span->slot_size - front_guard_of(span)) };
}

/* Field by field: gcc would build the whole on the stack and copy it, which stalls. */
static ALWAYS_INLINE void describe_block(const struct span *span, const struct header *header,
                                         const char *start, struct heap_block *block)
{
	struct block_identity is = header->is;

	block->request = is.request;
	block->address = (uintptr_t)start;
	block->size = span->size_base - header->slack;
	block->cache = span->owner;
	block->stack = header->stack;
	block->free_stack = header->free_stack;
	block->call = is.call;
	block->type = is.type;
	block->scan_mark = is.scan_mark;
	block->is_live = state_of(header) == STATE_LIVE;
}

static ALWAYS_INLINE struct heap_block block_at(const struct span *span, uint32_t slot,
                                                const char *start)
{
	struct heap_block block;

	describe_block(span, &span->headers[slot], start, &block);
	return block;
}

/* A span of at least `size` bytes, in the map but without slots. NULL without memory. */
struct span *span_create(size_t size);
/* The same, side by side with others, for a slot or slots of a size class. */
struct span *span_carve(size_t size, enum region_use use);
/* The same for one unit of memory that the caller has mapped. */
struct span *span_adopt(char *unit);
/* Unmaps it. */
void span_destroy(struct span *span);
/* Forgets its blocks. False without memory, which a single slot never needs. */
bool span_format(struct span *span, char *first, size_t slot_size, uint32_t slot_count);

/* The lowest span that overlaps the range, or NULL. */
struct span *span_between(uintptr_t start, uintptr_t end);
/* The nearest slot in that direction that has ever held a block, here or in the adjoining span. */
struct slot_ref slot_neighbour(struct slot_ref ref, int direction);
