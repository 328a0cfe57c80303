/*
 * The memory that holds the copies of the program's code. A copy is made in fragments: runs of
 * instructions up to a jump or a return. An arena holds the fragments of code near one address,
 * so that they reach the same globals. Nothing in it is ever reused, since a thread may still be
 * running there. Unless it says otherwise, a call needs the translator's lock.
 */
#pragma once

#include "shared/system/pages.h"

#include <assert.h>
#include <stdatomic.h>

enum {
	MAX_FRAGMENT_INSTRUCTIONS = 128,
	MAX_FRAGMENT_SOURCE = 1 << 9,
	MAX_FRAGMENT_CODE = 1 << 15,
	POSITION_STATE_BITS = 6,
	STUB_GROUPS = 64
};

/* How a copy is entered. The kinds differ in how far the stack pointer has to be put back. */
enum entry_kind {
	ENTRY_PLAIN,
	ENTRY_CALL,
	ENTRY_JUMP,
	NO_ENTRY
};

static_assert(NO_ENTRY < 1 << 2, "a position holds one in two bits");

/* From this offset in a fragment up to the next position's, the program is in one state. */
struct position {
	uint32_t offset : 15;
	uint32_t source_offset : 9; /* of the original instruction, from the fragment's pc */
	uint32_t state : POSITION_STATE_BITS; /* what the copy has done to the registers */
	uint32_t entry_kind : 2;              /* of the branch that may come here; else NO_ENTRY */
};

struct fragment {
	uintptr_t pc;
	uint8_t *code;
	const struct position *positions;
	struct fragment *next; /* in the index */
	uint16_t source_size, position_count;
	uint8_t generation; /* how often the code has been changed and copied anew, modulo 256 */
};

/* A direct branch out of a fragment, which leads to a stub until it is linked. */
struct fragment_exit {
	uintptr_t target;
	enum entry_kind kind;
	uint8_t *site; /* what has to change in the branch */
	const struct stub *stub;
	bool is_stale; /* it is taken because the fragment's own original has changed */
};

/* Each is filled from its start, and only the pages in use are ever touched. */
enum area_kind {
	AREA_CODE,
	AREA_LITERALS,
	AREA_EXITS,
	AREA_TESTS,
	AREA_FRAGMENTS, /* in the order of their code */
	AREA_POSITIONS,
	AREA_COUNT
};

/* In 64ths of an arena. Each processor's emitter defines them. */
extern const uint8_t area_shares[AREA_COUNT];

struct area {
	uint8_t *start, *end;
	uint8_t *_Atomic next;
};

struct arena {
	struct range range;
	uintptr_t anchor; /* it serves the code around this address */
	struct area areas[AREA_COUNT];
	/* Found set only by a child of fork, whose parent was at work in another thread. It then
	 * counts as full. */
	bool is_being_written;
	/* Set by the copier, before it first uses the arena. */
	struct arena_routines *routines;
	/* For each group of stubs, a range that holds the targets of all its connected branches. */
	struct range connected[STUB_GROUPS];
};

/* An arena for the code at `pc`, with room for any fragment. NULL if the kernel gives none. */
struct arena *code_cache_arena_for(uintptr_t pc);
bool arena_has_room(const struct arena *arena);
/* Before the program confines itself: maps spare arenas, and never asks the kernel for another. */
void code_cache_stop_growing(void);

static inline void *area_take(struct area *area, size_t size)
{
	uint8_t *taken = atomic_load_explicit(&area->next, memory_order_relaxed);

	atomic_store_explicit(&area->next, taken + size, memory_order_release);
	return taken;
}

/*
 * Memory for the translator's tables, which the leak scan passes over; or NULL. A low one lies
 * where an instruction can hold its address, if the processor has such a place.
 */
void *code_cache_map_table(size_t size, bool is_low);
bool code_cache_start(void);

/* Lets the fragment be found by the addresses of its original. */
void code_cache_add(struct fragment *fragment, size_t source_size);
void code_cache_remove(const struct fragment *fragment);
/* Removes all fragments whose original overlaps the range. */
void code_cache_remove_range(struct range range);
/* Where a branch of that kind to `pc` may go, or NULL. */
uint8_t *code_cache_find(uintptr_t pc, enum entry_kind kind);
/* The lowest address above `pc`, and below `limit`, at which a fragment begins; else `limit`. */
uintptr_t code_cache_next_start(uintptr_t pc, uintptr_t limit);

/* The rest need no lock. NULL past the last. */
struct arena *code_cache_arena(size_t index);
struct arena *code_cache_arena_at(uintptr_t address);
/* For an address in the arena's code area. */
struct fragment *arena_fragment_at(const struct arena *arena, uintptr_t address);
const struct position *fragment_position_at(const struct fragment *fragment, uintptr_t address);
/* The lowest arena or table that overlaps `range`. */
bool code_cache_first_mapping(struct range range, struct range *found);
