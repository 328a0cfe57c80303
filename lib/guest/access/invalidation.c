#include "guest/access/invalidation.h"

#include "guest/access/backend.h"
#include "guest/access/lookup_table.h"

#include <sys/param.h>

static size_t group_bytes(const struct arena *arena)
{
	const struct area *exits = &arena->areas[AREA_EXITS];

	return ((size_t)(exits->end - exits->start) / stub_bytes / STUB_GROUPS + 1) * stub_bytes;
}

static void extend_to_hold(struct range *range, uintptr_t address)
{
	*range = (struct range){ MIN(range->start, address), MAX(range->end, address + 1) };
}

void invalidation_note_connection(const struct fragment_exit *exit)
{
	struct arena *arena = code_cache_arena_at((uintptr_t)exit->stub);
	size_t offset = (size_t)((const uint8_t *)exit->stub - arena->areas[AREA_EXITS].start);

	extend_to_hold(&arena->connected[offset / group_bytes(arena)], exit->target);
}

/*
 * A library that is loaded again and again leaves ever more stubs behind. Narrowing the range of
 * each full group spares later calls a look at them.
 */
static void disconnect_group(struct arena *arena, size_t group, struct range range)
{
	const struct area *exits = &arena->areas[AREA_EXITS];
	struct range *connected = &arena->connected[group];
	struct range kept = { UINTPTR_MAX, 0 };
	const uint8_t *at = exits->start + group * group_bytes(arena);
	const uint8_t *end = at + group_bytes(arena);

	if (connected->start >= range.end || connected->end <= range.start)
		return;
	for (const uint8_t *used = MIN(end, exits->next); at < used; at += stub_bytes) {
		const struct stub *stub = (const struct stub *)at;
		uintptr_t target = exits_target(stub);

		if (!target || target < connected->start || target >= connected->end)
			continue;
		if (range_holds(range, target))
			exits_disconnect(stub);
		else
			extend_to_hold(&kept, target);
	}
	if (at == end)
		*connected = kept;
}

void invalidate_connections(struct range range)
{
	struct arena *arena;

	for (size_t i = 0; (arena = code_cache_arena(i)); i++)
		for (size_t group = 0; group < STUB_GROUPS; group++)
			disconnect_group(arena, group, range);
	exits_forget_favoured(range);
}

void invalidate_copies(struct range range)
{
	/* A fragment that overlaps the range can be entered on either side of it. */
	struct range wider = { range.start - MIN(range.start, (uintptr_t)MAX_FRAGMENT_SOURCE),
		               range.end + MIN(UINTPTR_MAX - range.end,
		                               (uintptr_t)MAX_FRAGMENT_SOURCE) };

	code_cache_remove_range(range);
	lookup_table_remove_range(wider);
	invalidate_connections(wider);
}

void invalidate_all_copies(void)
{
	invalidate_copies((struct range){ 0, UINTPTR_MAX });
}
