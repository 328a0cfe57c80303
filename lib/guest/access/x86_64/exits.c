/* The direct branches between fragments. */
#include "guest/access/backend.h"
#include "guest/access/x86_64/direct_tables.h"
#include "guest/access/x86_64/indirect.h"

const uint8_t *exits_make_entry(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	const uint8_t *entry = kind == ENTRY_PLAIN ? code : code_cache_find(pc, kind);
	struct arena *arena = entry ? NULL : code_cache_arena_for(pc);

	if (!arena)
		return entry;
	indirect_prepare_arena(arena);
	struct emitter emitter = emitter_begin(arena, pc);

	emit_landing(&emitter, kind);
	emit_position(&emitter, STATE_INTACT);
	uint8_t *site = emit_exit(&emitter, OP_JUMP, STUB_EXIT, ENTRY_PLAIN, pc);

	if (is_within_reach(site, (uintptr_t)code))
		transfer_set_target(site, code);
	code_cache_add(emitter_end(&emitter), 1);
	return emitter.fragment->code;
}

bool exits_connect(const struct fragment_exit *exit, const uint8_t *entry)
{
	if (!is_within_reach(exit->site, (uintptr_t)entry)) {
		struct arena *arena = code_cache_arena_at((uintptr_t)exit->site);

		if (!arena_has_room(arena))
			return false;
		struct emitter emitter = emitter_begin(arena, exit->target);

		emit_position(&emitter, exit->kind == ENTRY_CALL ? STATE_BELOW_8 : STATE_INTACT);
		emit_through(&emitter, GROUP_JUMP, emit_literal(&emitter, (uintptr_t)entry));
		entry = emitter_end(&emitter)->code;
	}
	transfer_set_target(exit->site, entry);
	return true;
}

const size_t stub_bytes = sizeof(struct stub);

uintptr_t exits_target(const struct stub *stub)
{
	return stub_kind(stub) <= STUB_STALE ? stub_pc(stub) : 0;
}

void exits_disconnect(const struct stub *stub)
{
	transfer_set_target(stub_site(stub), stub);
}

void exits_favour(uintptr_t pc, enum entry_kind kind, const uint8_t *entry)
{
	if (kind == ENTRY_JUMP)
		jump_table_add(pc, entry);
	else
		return_table_add(pc, entry, true);
}

void exits_forget_favoured(struct range range)
{
	direct_tables_remove_range(range);
}
