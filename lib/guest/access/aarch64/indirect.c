#include "guest/access/aarch64/indirect.h"

#include "guest/access/backend.h"
#include "guest/access/lookup_table.h"

#define OP_DROP_LOW_8 0x53087C00U
#define CONSTANT_TIMES_4096 (1U << 22)
#define SHIFTED_BY(count) ((count) << 10)

static const uint8_t *emit_way_to_gate(struct arena *arena, enum gate_purpose purpose)
{
	struct emitter emitter = emitter_begin(arena, 0);

	emit_position(&emitter, STATE_CALLING_GATE);
	emit_32(&emitter, WITH_CONSTANT(OP_STORE_64, X17, STACK_POINTER,
	                                offsetof(struct spill, pc_plus_one) / 8));
	emit_constant(&emitter, X17, (uintptr_t)gate_entries[purpose]);
	emit_32(&emitter, OPERATION(OP_JUMP_TO, 0, X17, 0));
	return emitter_finish(&emitter)->code;
}

/* x15 = the table, and x17 = the offset of the first entry in the bucket of x16. */
static void emit_read_bucket(struct emitter *emitter)
{
	emit_constant(emitter, X14, (uintptr_t)&lookup_table_is_wide);
	emit_32(emitter, WITH_CONSTANT(OP_LOAD_8, X14, X14, 0));
	emit_32(emitter, OPERATION(OP_KEEP_LOW_16, X17, X16, 0));
	uint8_t *is_wide = emit_branch_forwards(emitter, OP_IF_NOT_ZERO | X14);

	emit_32(emitter, OPERATION(OP_DROP_LOW_8, X17, X17, 0));
	emit_32(emitter, WITH_CONSTANT(OP_ADD_CONSTANT | CONSTANT_TIMES_4096, X17, X17,
	                               LOOKUP_WIDE_BUCKETS / 4096));
	land_at(is_wide, emitter->at);
	emit_constant(emitter, X15, (uintptr_t)lookup_table);
	emit_32(emitter, OPERATION(OP_ADD | SHIFTED_BY(2), X17, X15, X17));
	emit_32(emitter, WITH_CONSTANT(OP_LOAD_32, X17, X17, LOOKUP_WIDE_OFFSET / 4));
}

static const uint8_t *emit_lookup_routine(struct arena *arena)
{
	struct emitter routine = emitter_begin(arena, 0);
	struct emitter *emitter = &routine;

	emit_position(emitter, STATE_TARGET_IN_X16 | STATE_SPILLED);
	emit_spill_x14_x15(emitter, STATE_TARGET_IN_X16);
	emit_read_bucket(emitter);
	const uint8_t *compare = emitter->at;

	emit_32(emitter, OPERATION(OP_ADD, X17, X15, X17));
	/* It acquires, since an entry that is used again gets its code before its key. */
	emit_32(emitter, OPERATION(OP_LOAD_ACQUIRE_64, X14, X17, 0));
	emit_32(emitter, OPERATION(OP_ADD, X14, X14, X16));
	emit_32(emitter, WITH_CONSTANT(OP_ADD_CONSTANT, X14, X14, LOOKUP_KIND_OFFSET(ENTRY_JUMP)));
	uint8_t *differs = emit_branch_forwards(emitter, OP_IF_NOT_ZERO | X14);

	emit_32(emitter,
	        WITH_CONSTANT(OP_LOAD_64, X17, X17, offsetof(struct lookup_entry, code) / 8));
	emit_restore_x14_x15(emitter, STATE_TARGET_IN_X16);
	emit_32(emitter, OPERATION(OP_JUMP_TO, 0, X17, 0));

	land_at(differs, emitter->at);
	emit_position(emitter, STATE_TARGET_IN_X16 | STATE_SPILLED | STATE_X14_X15_SPILLED);
	emit_32(emitter,
	        WITH_CONSTANT(OP_LOAD_32, X17, X17, offsetof(struct lookup_entry, next) / 4));
	land_at(emit_branch_forwards(emitter, OP_IF_NOT_ZERO | X17), compare);
	emit_restore_x14_x15(emitter, STATE_TARGET_IN_X16);
	emit_32(emitter, WITH_CONSTANT(OP_ADD_CONSTANT, X17, X16, 1));
	emit_gate_call(emitter, GATE_MISS);
	emit_32(emitter,
	        0); /* the gate does not come back, but its return address needs a position */
	return emitter_finish(emitter)->code;
}

struct arena *indirect_prepare_arena(void)
{
	struct arena *arena = emitter_arena();

	if (!arena || (arena->routines && arena->routines->lookup))
		return arena;
	arena->routines = area_take(&arena->areas[AREA_LITERALS], sizeof *arena->routines);
	for (int purpose = 0; purpose < GATE_PURPOSES; purpose++)
		arena->routines->to_gate[purpose] = emit_way_to_gate(arena, purpose);
	arena->routines->lookup = emit_lookup_routine(arena);
	return arena;
}

static void emit_take_target(struct emitter *emitter, unsigned target, unsigned state)
{
	emit_push(emitter, state);
	emit_32(emitter, OPERATION(OP_OR, X16, ZERO_REGISTER, target));
}

void emit_indirect_jump(struct emitter *emitter, unsigned target, unsigned state)
{
	emit_take_target(emitter, target, state);
	emit_transfer(emitter, OP_JUMP, emitter->arena->routines->lookup);
}

void emit_indirect_call(struct emitter *emitter, unsigned target)
{
	emit_take_target(emitter, target, STATE_INTACT);
	emit_position(emitter, STATE_CALLING_X16 | STATE_SPILLED);
	emit_constant(emitter, X30, emitter->pc + INSTRUCTION_BYTES);
	emit_transfer(emitter, OP_JUMP, emitter->arena->routines->lookup);
}

void emit_landing(struct emitter *emitter)
{
	emit_entry(emitter, STATE_SPILLED, ENTRY_JUMP);
	emit_pop(emitter, STATE_INTACT);
}
