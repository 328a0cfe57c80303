/* The direct branches between fragments. */
#include "guest/access/aarch64/indirect.h"
#include "guest/access/backend.h"
#include "guest/access/invalidation.h"

const uint8_t *exits_make_entry(uintptr_t pc, enum entry_kind kind, const uint8_t *code)
{
	const uint8_t *entry = kind == ENTRY_PLAIN ? code : code_cache_find(pc, kind);
	struct arena *arena = entry ? NULL : indirect_prepare_arena();

	if (!arena)
		return entry;
	struct emitter emitter = emitter_begin(arena, pc);

	emit_landing(&emitter);
	if (code == gate_native_return) {
		/* It is no copy, and out of reach. After a return, x17 is free. */
		emit_constant(&emitter, X17, pc);
		emit_32(&emitter, OPERATION(OP_RETURN_TO, 0, X17, 0));
	} else {
		emit_exit(&emitter, GATE_EXIT, pc, code);
	}
	code_cache_add(emitter_finish(&emitter), 1);
	return emitter.fragment->code;
}

/*
 * Arenas mostly lie side by side, but a jump reaches only 128 MiB. Once they are further apart, the
 * code that still runs is copied anew, into the newest.
 */
bool exits_connect(const struct fragment_exit *exit, const uint8_t *entry)
{
	static const struct arena *started_anew;

	if (is_within_reach(exit->site, entry)) {
		transfer_set_target(exit->site, entry);
		return true;
	}
	if (started_anew != emitter_arena())
		invalidate_all_copies();
	started_anew = emitter_arena();
	return false;
}

const size_t stub_bytes = sizeof(struct stub);

uintptr_t exits_target(const struct stub *stub)
{
	return stub->pc_plus_one - 1;
}

void exits_disconnect(const struct stub *stub)
{
	transfer_set_target((uint8_t *)stub_site(stub), stub);
}

/* No search counts its hits here. */
void exits_favour(uintptr_t pc, enum entry_kind kind, const uint8_t *entry)
{
	(void)pc;
	(void)kind;
	(void)entry;
}

void exits_forget_favoured(struct range range)
{
	(void)range;
}
