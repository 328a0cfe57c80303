#include "guest/access/x86_64/indirect.h"

#include "guest/access/lookup_table.h"

/* A jump may come from a leaf function, whose red zone is in use. A call or a return cannot. */
enum {
	JUMP_FRAME = RED_ZONE + 8
};

enum lookup_purpose {
	FOR_RETURN,
	FOR_CALL,
	FOR_JUMP
};

/* rcx = the table's address. */
static void emit_load_table(struct emitter *emitter)
{
	emit(emitter, 0x48, OP_LOAD, 0x0D);
	emit_32(emitter, (uint32_t)((const uint8_t *)&emitter->arena->routines->lookup_table -
	                            emitter->at - 4));
}

static void emit_restore_all(struct emitter *emitter)
{
	emit_restore(emitter, RAX, SAVED_RAX);
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_restore(emitter, RDX, SAVED_RDX);
}

/* Builds the frame that a stub would, with the target as its pc, and calls the gate. */
static void emit_miss(struct emitter *emitter, enum lookup_purpose purpose)
{
	emit_operation(emitter, true, OP_LEA, RAX, based_on(RAX, 1));
	emit_save(emitter, RAX, purpose == FOR_JUMP ? 0 : -RED_ZONE);
	if (purpose == FOR_JUMP)
		emit_position(emitter, STATE_TARGET_IN_GATE_FRAME_ALL_SAVED);
	emit_restore_all(emitter);
	if (purpose != FOR_JUMP)
		emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_TARGET_IN_GATE_FRAME);
	emit_through(emitter, GROUP_CALL, &emitter->arena->routines->gate);
	emit(emitter, STUB_MISS, purpose == FOR_JUMP ? ENTRY_JUMP : ENTRY_PLAIN);
}

/* rdx points to the target's entry. */
static void emit_hit(struct emitter *emitter, enum lookup_purpose purpose)
{
	emit_operation(emitter, true, OP_LOAD, RAX,
	               based_on(RDX, offsetof(struct lookup_entry, code)));
	emit_save(emitter, RAX, 0);
	/* From here on, the landing that the stack points to answers for the jump's frame. */
	if (purpose == FOR_JUMP)
		emit_position(emitter, STATE_TARGET_ON_STACK_BELOW_0_ALL_SAVED);
	emit_restore_all(emitter);
	if (purpose == FOR_RETURN) {
		emit(emitter, 0xC3);
		return;
	}
	if (purpose == FOR_CALL) {
		emit_move_stack(emitter, 8);
		emit_position(emitter, STATE_TARGET_POPPED);
	}
	emit_operation(emitter, false, 0xFF, GROUP_JUMP,
	               based_on(RSP, purpose == FOR_CALL ? -8 : 0));
}

/* The target is in rax and on top of the stack, and the program's rax is saved. */
static void emit_search(struct emitter *emitter, enum lookup_purpose purpose)
{
	const struct address entry = { .base = RCX, .index = RDX };
	bool is_jump = purpose == FOR_JUMP;

	emit_position(emitter, is_jump ? STATE_TARGET_ON_STACK_BELOW_136_RAX_SAVED
	                               : STATE_TARGET_ON_STACK_BELOW_8_RAX_SAVED);
	emit_save(emitter, RCX, SAVED_RCX);
	emit_save(emitter, RDX, SAVED_RDX);
	emit_position(emitter, is_jump ? STATE_TARGET_ON_STACK_BELOW_136_ALL_SAVED
	                               : STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED);
	emit(emitter, 0x0F, 0xB7, 0xD0); /* movzx edx, ax */
	emit_load_table(emitter);
	emit_operation(emitter, false, OP_LOAD, RDX,
	               (struct address){ LOOKUP_BUCKETS_OFFSET, RCX, RDX, 2, 0 });
	const uint8_t *compare = emitter->at;

	emit_operation(emitter, true, OP_LEA, RDX, entry);
	emit_operation(emitter, true, OP_LOAD, RCX,
	               based_on(RDX, offsetof(struct lookup_entry, negated_key)));
	emit_operation(emitter, true, OP_LEA, RCX,
	               (struct address){ is_jump ? ENTRY_JUMP : ENTRY_PLAIN, RCX, RAX, 0, 0 });
	uint8_t *hit = emit_if_rcx_is_zero(emitter);

	emit_operation(emitter, false, OP_LOAD, RCX,
	               based_on(RDX, offsetof(struct lookup_entry, next)));
	uint8_t *miss = emit_if_rcx_is_zero(emitter);

	emit(emitter, 0x89, 0xCA); /* mov edx, ecx */
	emit_load_table(emitter);
	emit_transfer(emitter, OP_JUMP, compare);
	land_here(emitter, miss);
	emit_miss(emitter, purpose);
	land_here(emitter, hit);
	emit_position(emitter, is_jump ? STATE_TARGET_ON_STACK_BELOW_136_ALL_SAVED
	                               : STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED);
	emit_hit(emitter, purpose);
}

static const uint8_t *emit_routine(struct arena *arena, enum lookup_purpose purpose)
{
	struct area *code = &arena->areas[AREA_CODE];

	area_take(code, -(uintptr_t)code->next % CACHE_LINE);
	struct emitter emitter = emitter_begin(arena, 0);

	if (purpose == FOR_RETURN) {
		emit_position(&emitter, STATE_TARGET_ON_STACK_BELOW_8);
		emit_save(&emitter, RAX, SAVED_RAX);
		emit_restore(&emitter, RAX, 0);
	} else {
		emit_position(&emitter, purpose == FOR_JUMP ? STATE_TARGET_IN_RAX_BELOW_136
		                                            : STATE_TARGET_IN_RAX_BELOW_8);
		emit_save(&emitter, RAX, 0);
	}
	emit_search(&emitter, purpose);
	return emitter_end(&emitter)->code;
}

void indirect_prepare_arena(struct arena *arena)
{
	if (arena->routines && arena->routines->for_jump)
		return;
	struct arena_routines *routines = area_take(&arena->areas[AREA_LITERALS], sizeof *routines);

	*routines = (struct arena_routines){ .gate = gate_entry,
		                             .system_call_gate = gate_system_call_entry,
		                             .call_native = gate_call_native,
		                             .lookup_table = lookup_table };
	arena->routines = routines;
	routines->for_return = emit_routine(arena, FOR_RETURN);
	routines->for_call = emit_routine(arena, FOR_CALL);
	routines->for_jump = emit_routine(arena, FOR_JUMP);
}

void emit_push_return_address(struct emitter *emitter, uintptr_t address)
{
	if (address > INT32_MAX) {
		emit_through(emitter, GROUP_PUSH, emit_literal(emitter, address));
		return;
	}
	emit(emitter, 0x68);
	emit_32(emitter, (uint32_t)address);
}

void emit_return(struct emitter *emitter, const struct instruction *instruction)
{
	int32_t popped = instruction->popped_bytes;

	/* The return address moves up, over the last of the bytes that are popped. */
	if (popped) {
		emit_operation(emitter, false, 0x8F, 0, based_on(RSP, popped - 8));
		emit_position(emitter, STATE_ABOVE_8);
		emit_move_stack(emitter, popped - 8);
		emit_position(emitter, STATE_TARGET_ON_STACK_BELOW_8);
	}
	emit_transfer(emitter, OP_JUMP, emitter->arena->routines->for_return);
}

/* rax = where the branch goes. The stack pointer has been moved down by `below`. */
static void emit_load_target(struct emitter *emitter, const struct instruction *instruction,
                             int32_t below)
{
	struct address operand = instruction->operand;

	if (instruction->rip_offset && is_within_reach(emitter->at, instruction->target)) {
		emit(emitter, 0x48, OP_LOAD, 0x05);
		emit_32(emitter, (uint32_t)(instruction->target - (uintptr_t)emitter->at - 4));
	} else if (instruction->rip_offset) {
		emit(emitter, 0x48, 0xA1);
		emit_bytes(emitter, &instruction->target, sizeof instruction->target);
	} else if (instruction->operand_is_memory || operand.base != RAX) {
		operand.displacement += operand.base == RSP ? below : 0;
		emit_operation(emitter, true, instruction->operand_is_memory ? OP_LOAD : OP_LEA,
		               RAX, operand);
	}
}

void emit_indirect_call(struct emitter *emitter, const struct instruction *instruction)
{
	emit_save(emitter, RAX, SAVED_RAX - 16);
	emit_position(emitter, STATE_CALL_RAX_SAVED);
	emit_load_target(emitter, instruction, 0);
	emit_push_return_address(emitter, instruction_end(instruction));
	emit_position(emitter, STATE_CALL_PUSHED_RAX_SAVED);
	emit_transfer(emitter, OP_CALL, emitter->arena->routines->for_call);
}

void emit_indirect_jump(struct emitter *emitter, const struct instruction *instruction)
{
	const struct arena_routines *routines = emitter->arena->routines;
	bool is_call = instruction_is_tail_call(instruction);
	int32_t below = is_call ? 8 : JUMP_FRAME;

	emit_move_stack(emitter, -below);
	emit_position(emitter, is_call ? STATE_BELOW_8 : STATE_BELOW_136);
	emit_save(emitter, RAX, SAVED_RAX);
	emit_position(emitter, is_call ? STATE_BELOW_8_RAX_SAVED : STATE_BELOW_136_RAX_SAVED);
	emit_load_target(emitter, instruction, below);
	emit_transfer(emitter, OP_JUMP, is_call ? routines->for_call : routines->for_jump);
}

void emit_landing(struct emitter *emitter, enum entry_kind kind)
{
	if (kind == ENTRY_PLAIN)
		return;
	emit_position(emitter, kind == ENTRY_CALL ? STATE_BELOW_8 : STATE_BELOW_136);
	emit_move_stack(emitter, kind == ENTRY_CALL ? 8 : JUMP_FRAME);
}
