#include "guest/access/code_cache.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <sys/param.h>

enum {
	MAX_ARENAS = 128,
	MAX_TABLES = 16,
	FIRST_ARENA_BYTES = 2 << 20,
	LARGEST_ARENA_BYTES = 64 << 20,
	/* Code this near to an anchor shares its arenas, which lie at most ARENA_DISTANCE from it.
	 */
	ANCHOR_REACH = 256 << 20,
	ARENA_DISTANCE = 1536 << 20,
	PLACEMENT_STEP = 256 << 20,
	/* No fragment needs more of any area. */
	ROOM_FOR_FRAGMENT = MAX_FRAGMENT_CODE,
	INDEX_BUCKETS = 1 << 16,
	/* The index begins on one page, which spares a short process a dozen faults. */
	FIRST_BUCKETS = 1 << 9,
	FRAGMENTS_IN_FIRST_BUCKETS = 2 * FIRST_BUCKETS
};

static struct arena arenas[MAX_ARENAS];
static _Atomic size_t arena_count;
static struct range tables[MAX_TABLES];
static _Atomic size_t table_count;
static bool may_grow = true;
/* Fragments by where they begin, in steps of MAX_FRAGMENT_SOURCE bytes. */
static struct fragment **buckets;
static size_t fragment_count; /* ever added */

void *code_cache_map_table(size_t size, bool is_low)
{
	/* As high as they can be, where they leave most room for the break of a program at a low
	 * address. */
	static uintptr_t lowest = (uintptr_t)INT32_MAX + 1 - LARGEST_PAGE_BYTES;
	int low_flag = is_low ? CPU_MAP_LOW : 0;
	uintptr_t hint = low_flag ? lowest -= ROUND_UP(size, PAGE_BYTES) : 0;
	long start =
		table_count < MAX_TABLES
			? kernel_call(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
	                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | low_flag, -1)
			: -1;

	if (start < 0)
		return NULL;
	/* An emulator may ignore the flag. */
	if (low_flag && start + size > INT32_MAX) {
		kernel_call(SYS_munmap, start, size);
		return NULL;
	}
	tables[table_count] = (struct range){ (uintptr_t)start, (uintptr_t)start + size };
	table_count++;
	return (void *)start;
}

bool code_cache_start(void)
{
	buckets = code_cache_map_table((FIRST_BUCKETS + INDEX_BUCKETS) * sizeof(struct fragment *),
	                               false);
	return buckets;
}

static uintptr_t distance(uintptr_t one, uintptr_t other)
{
	return one > other ? one - other : other - one;
}

static long map_executable(uintptr_t hint, size_t size)
{
	return kernel_call(SYS_mmap, hint, size, PROT_READ | PROT_WRITE | PROT_EXEC,
	                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

/*
 * Below the code, since above it the program's break or its stack may want to grow. A program at
 * a fixed, low address has no room below, so there it goes as far above as it can. If no place is
 * free, any will do: operands that are out of reach take a slower form.
 */
static long map_near(uintptr_t anchor, size_t size)
{
	for (uintptr_t step = PLACEMENT_STEP; step < ARENA_DISTANCE; step += PLACEMENT_STEP) {
		uintptr_t hint = anchor > ARENA_DISTANCE ? anchor - step
		                                         : anchor + ARENA_DISTANCE - step / 4;

		hint = ROUND_DOWN(hint, FIRST_ARENA_BYTES);
		for (size_t i = 0; i < arena_count; i++)
			if (hint < arenas[i].range.end && hint + size > arenas[i].range.start)
				hint = arenas[i].range.start - size;
		long start = map_executable(hint, size);

		if (start < 0 || distance((uintptr_t)start, anchor) < ARENA_DISTANCE)
			return start;
		kernel_call(SYS_munmap, start, size);
	}
	return map_executable(0, size);
}

static struct arena *create_arena(uintptr_t anchor, size_t size)
{
	long start = may_grow && arena_count < MAX_ARENAS ? map_near(anchor, size) : -1;

	if (start < 0)
		return NULL;
	struct arena *arena = &arenas[arena_count];
	uint8_t *at = (uint8_t *)start;

	*arena = (struct arena){ .range = { (uintptr_t)at, (uintptr_t)at + size },
		                 .anchor = anchor };
	for (int kind = 0; kind < AREA_COUNT; kind++) {
		arena->areas[kind] = (struct area){ at, at + size / 64 * area_shares[kind], at };
		at = arena->areas[kind].end;
	}
	for (size_t i = 0; i < STUB_GROUPS; i++)
		arena->connected[i] = (struct range){ 0, UINTPTR_MAX };
	/* Much code runs faster on huge pages. The other areas are seldom read. */
	if (size > FIRST_ARENA_BYTES)
		kernel_call(SYS_madvise, start, arena->areas[AREA_CODE].end - (uint8_t *)start,
		            MADV_HUGEPAGE);
	arena_count++;
	return arena;
}

bool arena_has_room(const struct arena *arena)
{
	for (int kind = 0; kind < AREA_COUNT; kind++)
		if (arena->areas[kind].end - arena->areas[kind].next < ROOM_FOR_FRAGMENT)
			return false;
	return !arena->is_being_written;
}

struct arena *code_cache_arena_for(uintptr_t pc)
{
	size_t size = FIRST_ARENA_BYTES;
	uintptr_t anchor = pc;

	for (size_t i = 0; i < arena_count; i++) {
		if (distance(arenas[i].anchor, pc) >= ANCHOR_REACH)
			continue;
		if (arena_has_room(&arenas[i]))
			return &arenas[i];
		anchor = arenas[i].anchor;
		size = MIN(4 * size, (size_t)LARGEST_ARENA_BYTES);
	}
	struct arena *arena = create_arena(anchor, size);

	for (size_t i = arena_count; !arena && i--;)
		if (arena_has_room(&arenas[i]))
			arena = &arenas[i];
	return arena;
}

void code_cache_stop_growing(void)
{
	for (size_t i = 0, count = arena_count; i < count; i++)
		if (arenas[i].range.end - arenas[i].range.start == FIRST_ARENA_BYTES)
			create_arena(arenas[i].anchor, LARGEST_ARENA_BYTES);
	may_grow = false;
}

static struct fragment **bucket_of(uintptr_t pc)
{
	size_t step = pc / MAX_FRAGMENT_SOURCE;

	return &buckets[fragment_count < FRAGMENTS_IN_FIRST_BUCKETS
	                        ? step % FIRST_BUCKETS
	                        : FIRST_BUCKETS + step % INDEX_BUCKETS];
}

static void link_fragment(struct fragment *fragment)
{
	struct fragment **bucket = bucket_of(fragment->pc);

	fragment->next = *bucket;
	/* Another thread may fork at any instruction, and its child will use the index as it is. */
	atomic_thread_fence(memory_order_release);
	*bucket = fragment;
}

/* A child that is forked meanwhile misses some fragments, and only copies their code again. */
static void widen_index(void)
{
	for (size_t i = 0; i < FIRST_BUCKETS; i++) {
		for (struct fragment *fragment = buckets[i], *next; fragment; fragment = next) {
			next = fragment->next;
			link_fragment(fragment);
		}
	}
}

void code_cache_add(struct fragment *fragment, size_t source_size)
{
	fragment->source_size = (uint16_t)source_size;
	link_fragment(fragment);
	if (++fragment_count == FRAGMENTS_IN_FIRST_BUCKETS)
		widen_index();
}

void code_cache_remove(const struct fragment *fragment)
{
	struct fragment **link = bucket_of(fragment->pc);

	while (*link && *link != fragment)
		link = &(*link)->next;
	if (*link)
		*link = fragment->next;
}

void code_cache_remove_range(struct range range)
{
	size_t count =
		MIN((range.end - range.start) / MAX_FRAGMENT_SOURCE + 3, (size_t)INDEX_BUCKETS);

	for (size_t i = 0; i < count; i++) {
		for (struct fragment **link =
		             bucket_of(range.start + (i - 1) * MAX_FRAGMENT_SOURCE);
		     *link;) {
			struct fragment *fragment = *link;

			if (fragment->pc < range.end &&
			    fragment->pc + fragment->source_size > range.start)
				*link = fragment->next;
			else
				link = &fragment->next;
		}
	}
}

static uint8_t *find_in(const struct fragment *fragment, uintptr_t pc, enum entry_kind kind)
{
	for (; fragment; fragment = fragment->next) {
		uintptr_t offset = pc - fragment->pc;

		if (offset >= fragment->source_size || (offset && kind != ENTRY_PLAIN))
			continue;
		for (const struct position *position = fragment->positions;
		     position < fragment->positions + fragment->position_count &&
		     position->source_offset <= offset;
		     position++)
			if (position->entry_kind == kind && position->source_offset == offset)
				return fragment->code + position->offset;
	}
	return NULL;
}

uint8_t *code_cache_find(uintptr_t pc, enum entry_kind kind)
{
	uint8_t *code = find_in(*bucket_of(pc), pc, kind);

	/* Only a plain branch can enter a fragment that begins further down. */
	return code || kind != ENTRY_PLAIN
	               ? code
	               : find_in(*bucket_of(pc - MAX_FRAGMENT_SOURCE), pc, kind);
}

uintptr_t code_cache_next_start(uintptr_t pc, uintptr_t limit)
{
	for (uintptr_t at = pc; at <= pc + MAX_FRAGMENT_SOURCE; at += MAX_FRAGMENT_SOURCE)
		for (const struct fragment *fragment = *bucket_of(at); fragment;
		     fragment = fragment->next)
			if (fragment->pc > pc && fragment->pc < limit)
				limit = fragment->pc;
	return limit;
}

struct arena *code_cache_arena(size_t index)
{
	return index < arena_count ? &arenas[index] : NULL;
}

struct arena *code_cache_arena_at(uintptr_t address)
{
	for (size_t i = 0; i < arena_count; i++)
		if (range_holds(arenas[i].range, address))
			return &arenas[i];
	return NULL;
}

struct fragment *arena_fragment_at(const struct arena *arena, uintptr_t address)
{
	const struct area *area = &arena->areas[AREA_FRAGMENTS];
	struct fragment *first = (struct fragment *)area->start;

	for (size_t count = (size_t)((struct fragment *)area->next - first); count > 1;
	     count -= count / 2)
		if ((uintptr_t)first[count / 2].code <= address)
			first += count / 2;
	return first;
}

const struct position *fragment_position_at(const struct fragment *fragment, uintptr_t address)
{
	const struct position *position = fragment->positions + fragment->position_count - 1;

	while (position > fragment->positions &&
	       (uintptr_t)fragment->code + position->offset > address)
		position--;
	return position;
}

bool code_cache_first_mapping(struct range range, struct range *found)
{
	*found = (struct range){ range.end, range.end };
	for (size_t i = 0; i < arena_count; i++)
		range_take_if_lower(found, arenas[i].range, range);
	for (size_t i = 0; i < table_count; i++)
		range_take_if_lower(found, tables[i], range);
	return found->start < range.end;
}
