#include "guest/access/x86_64/links.h"

#include "guest/access/lookup_table.h"
#include "guest/access/return_cache.h"
#include "guest/access/x86_64/indirect.h"
#include "guest/access/x86_64/live_flags.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

static NOINLINE bool entry_needs_flags(uintptr_t pc)
{
	struct source source;

	source.count = 0;
	return code_regions_find(pc, &source.region) != REGION_FOUND ||
	       flags_are_live_at_entry(&source, pc);
}

const uint8_t *links_make_entry(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	const uint8_t *entry = kind == ENTRY_PLAIN ? code : code_cache_find(pc, kind);
	struct arena *arena = entry ? NULL : code_cache_arena_for(pc);

	if (!arena)
		return entry;
	indirect_prepare_arena(arena);
	struct emitter emitter = emitter_begin(arena, pc);

	emit_landing(&emitter, kind, kind == ENTRY_CALL && entry_needs_flags(pc));
	emit_position(&emitter, STATE_INTACT);
	uint8_t *site = emit_exit(&emitter, OP_JUMP, STUB_EXIT, ENTRY_PLAIN, pc);

	if (is_within_reach(site, (uintptr_t)code))
		transfer_set_target(site, code);
	code_cache_add(emitter_end(&emitter), 1);
	return emitter.fragment->code;
}

void links_connect(const struct stub *stub, const uint8_t *entry)
{
	struct arena *arena = code_cache_arena_at((uintptr_t)stub);

	if (!is_within_reach(stub_site(stub), (uintptr_t)entry)) {
		/* The branch then keeps going through the gate, which is slow but right. */
		if (!arena_has_room(arena))
			return;
		struct emitter emitter = emitter_begin(arena, stub->pc_plus_one - 1);

		emit_position(&emitter,
		              stub->entry_kind == ENTRY_CALL ? STATE_BELOW_8 : STATE_INTACT);
		emit_through(&emitter, GROUP_JUMP, emit_literal(&emitter, (uintptr_t)entry));
		entry = emitter_end(&emitter)->code;
	}
	transfer_set_target(stub_site(stub), entry);
}

void links_disconnect(struct range range)
{
	const struct arena *arena;

	for (size_t i = 0; (arena = code_cache_arena(i)); i++) {
		const struct area *exits = &arena->areas[AREA_EXITS];

		for (const struct stub *stub = (const struct stub *)exits->start;
		     stub < (const struct stub *)exits->next; stub++)
			if (stub->kind != STUB_SYSTEM_CALL &&
			    range_holds(range, stub->pc_plus_one - 1))
				transfer_set_target(stub_site(stub), stub);
	}
}

void links_invalidate(struct range range)
{
	/* A fragment that overlaps the range can be entered on either side of it. */
	struct range wider = { range.start - MIN(range.start, (uintptr_t)MAX_FRAGMENT_SOURCE),
		               range.end + MIN(UINTPTR_MAX - range.end,
		                               (uintptr_t)MAX_FRAGMENT_SOURCE) };

	code_cache_remove_range(range);
	lookup_table_remove_range(wider);
	links_disconnect(wider);
	return_cache_clear();
}
