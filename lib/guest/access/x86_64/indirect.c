#include "guest/access/x86_64/indirect.h"

#include "guest/access/backend.h"
#include "guest/access/lookup_table.h"
#include "guest/access/x86_64/return_table.h"

/* A jump may come from a leaf function, whose red zone is in use. A call or a return cannot. */
enum {
	JUMP_FRAME = RED_ZONE + 8
};

enum lookup_purpose {
	FOR_RETURN,
	FOR_CALL,
	FOR_TAIL_CALL,
	FOR_JUMP
};

static const uint8_t entry_kinds[] = { [FOR_RETURN] = ENTRY_PLAIN,
	                               [FOR_CALL] = ENTRY_CALL,
	                               [FOR_TAIL_CALL] = ENTRY_PLAIN,
	                               [FOR_JUMP] = ENTRY_JUMP };

static struct address in_table(enum machine_register offset, uintptr_t table, size_t field)
{
	return based_on(offset, (int32_t)(table + field));
}

static void emit_restore_all(struct emitter *emitter)
{
	emit_restore(emitter, RAX, SAVED_RAX);
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_restore(emitter, RDX, SAVED_RDX);
}

/* A copy of a returned pointer could show through a later frame's unused bytes, and hide a leak. */
static void emit_clear_and_return(struct emitter *emitter, int32_t lowest_saved,
                                  int32_t highest_saved)
{
	emit_position(emitter, STATE_TARGET_ON_STACK_BELOW_8);
	for (int32_t slot = lowest_saved; slot <= highest_saved; slot += 8) {
		emit_operation(emitter, true, OP_STORE_CONSTANT, 0, based_on(RSP, slot));
		emit_32(emitter, 0);
	}
	emit(emitter, 0xC3);
}

/* Builds the frame that a stub would, with the target as its pc, and calls the gate. */
static void emit_miss(struct emitter *emitter, enum lookup_purpose purpose)
{
	emit_operation(emitter, true, OP_LEA, RCX, based_on(RAX, 1));
	emit_save(emitter, RCX, purpose == FOR_JUMP ? 0 : -RED_ZONE);
	emit_position(emitter, purpose == FOR_JUMP ? STATE_TARGET_IN_GATE_FRAME_ALL_SAVED
	                                           : STATE_TARGET_IN_NEXT_GATE_FRAME_ALL_SAVED);
	emit_restore_all(emitter);
	if (purpose != FOR_JUMP)
		emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_TARGET_IN_GATE_FRAME);
	emit_through(emitter, GROUP_CALL, &emitter->arena->routines->gate);
	/* As the rest of a stub. */
	emit(emitter, 0, 0, 0, 0, 0, STUB_KINDS(STUB_MISS, entry_kinds[purpose]));
}

/* rdx is the offset of the target's entry. */
static void emit_hit(struct emitter *emitter, enum lookup_purpose purpose)
{
	/* A call's goes below the copy's return address, which the landing wants. */
	int32_t slot = purpose == FOR_CALL ? -8 : 0;

	emit_operation(emitter, true, OP_LOAD, RCX,
	               in_table(RDX, (uintptr_t)lookup_table, offsetof(struct lookup_entry, code)));
	emit_save(emitter, RCX, slot);
	/* From here on, a landing answers for how far the stack pointer is from the program's. */
	if (purpose == FOR_CALL)
		emit_position(emitter, STATE_TARGET_POPPED_ALL_SAVED);
	else
		emit_position(emitter, purpose == FOR_JUMP
		                               ? STATE_TARGET_ON_STACK_BELOW_0_ALL_SAVED
		                               : STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED);
	emit_restore_all(emitter);
	if (purpose == FOR_RETURN) {
		emit_clear_and_return(emitter, SAVED_RDX, SAVED_RAX);
		return;
	}
	if (purpose == FOR_TAIL_CALL) {
		emit_move_stack(emitter, 8);
		emit_position(emitter, STATE_TARGET_POPPED);
		slot = -8;
	}
	emit_operation(emitter, false, 0xFF, GROUP_JUMP, based_on(RSP, slot));
}

/* edx = the offset of the first entry in the bucket of rax. */
static void emit_read_bucket(struct emitter *emitter)
{
	bool is_wide = emitter->arena->routines->are_wide;
	uintptr_t buckets =
		(uintptr_t)lookup_table + (is_wide ? LOOKUP_WIDE_OFFSET : LOOKUP_NARROW_OFFSET);

	if (is_wide)
		emit(emitter, 0x0F, 0xB7, 0xC8); /* movzx ecx, ax */
	else
		emit(emitter, 0x0F, 0xB6, 0xCC); /* movzx ecx, ah */
	emit_operation(emitter, false, OP_LOAD, RDX,
	               (struct address){ (int32_t)buckets, NO_REGISTER, RCX, 2, 0 });
}

/* Counts down the hits of the entry at rdx, and goes back to `miss` on reaching 0. */
static void emit_count_hit(struct emitter *emitter, const uint8_t *miss)
{
	const uint8_t in_16_bits = 0x66;
	struct address count = in_table(RDX, (uintptr_t)lookup_table,
	                                offsetof(struct lookup_entry, hits_until_hot));

	emit_operation(emitter, false, OP_LOAD_WORD, RCX, count);
	uint8_t *is_settled = emit_if_rcx_is_zero(emitter);

	emit_operation(emitter, false, OP_LEA, RCX, based_on(RCX, -1));
	emit(emitter, in_16_bits);
	emit_operation(emitter, false, OP_STORE, RCX, count);
	uint8_t *is_hot = emit_if_rcx_is_zero(emitter);

	is_hot[-1] = (uint8_t)(miss - is_hot);
	land_here(emitter, is_settled);
}

/* The target is in rax, where it stays, and the program's rax is saved. */
static void emit_search(struct emitter *emitter, enum lookup_purpose purpose)
{
	uintptr_t table = (uintptr_t)lookup_table;
	bool is_jump = purpose == FOR_JUMP;
	enum program_state searching = is_jump ? STATE_TARGET_IN_RAX_BELOW_136_ALL_SAVED
	                                       : STATE_TARGET_IN_RAX_BELOW_8_ALL_SAVED;

	emit_position(emitter,
	              is_jump ? STATE_TARGET_IN_RAX_BELOW_136 : STATE_TARGET_IN_RAX_BELOW_8);
	emit_save(emitter, RCX, SAVED_RCX);
	emit_save(emitter, RDX, SAVED_RDX);
	emit_position(emitter, searching);
	emit_read_bucket(emitter);
	const uint8_t *compare = emitter->at;

	emit_operation(emitter, true, OP_LOAD, RCX,
	               in_table(RDX, table, offsetof(struct lookup_entry, negated_key)));
	emit_operation(
		emitter, true, OP_LEA, RCX,
		(struct address){ LOOKUP_KIND_OFFSET(entry_kinds[purpose]), RCX, RAX, 0, 0 });
	uint8_t *hit = emit_if_rcx_is_zero(emitter);

	emit_operation(emitter, false, OP_LOAD, RCX,
	               in_table(RDX, table, offsetof(struct lookup_entry, next)));
	uint8_t *miss = emit_if_rcx_is_zero(emitter);

	emit(emitter, 0x89, 0xCA); /* mov edx, ecx */
	emit_transfer(emitter, OP_JUMP, compare);
	land_here(emitter, miss);
	const uint8_t *to_gate = emitter->at;

	emit_miss(emitter, purpose);
	land_here(emitter, hit);
	emit_position(emitter, searching);
	if (purpose == FOR_RETURN || !emitter->arena->routines->are_wide)
		emit_count_hit(emitter, to_gate);
	emit_hit(emitter, purpose);
}

static struct emitter begin_routine(struct arena *arena)
{
	struct area *code = &arena->areas[AREA_CODE];

	area_take(code, -(uintptr_t)code->next % CACHE_LINE);
	return emitter_begin(arena, 0);
}

static const uint8_t *emit_lookup_routine(struct arena *arena, enum lookup_purpose purpose)
{
	struct emitter emitter = begin_routine(arena);

	emit_search(&emitter, purpose);
	return emitter_end(&emitter)->code;
}

/* Tries the return table, which changes the flags. */
static void emit_quick_return(struct emitter *emitter)
{
	emit_save(emitter, RCX, SAVED_RCX);
	emit_position(emitter, STATE_TARGET_ON_STACK_BELOW_8_RCX_SAVED);
	emit_operation(emitter, false, OP_LOAD, RCX, based_on(RSP, 0));
	emit(emitter, 0x81, 0xE1); /* and ecx */
	emit_32(emitter, RETURN_SLOTS - 1);
	emit_operation(
		emitter, true, OP_LOAD, RCX,
		(struct address){ (int32_t)(uintptr_t)return_table, NO_REGISTER, RCX, 3, 0 });
	emit_operation(emitter, false, OP_COMPARE, RCX, based_on(RSP, RETURN_TAG_SHIFT / 8));
	emit_transfer(emitter, OP_BRANCH | CONDITION_NOT_EQUAL,
	              emitter->arena->routines->after_return_table);
	emit(emitter, 0x48, 0xC1, 0xF9, 32); /* sar rcx */
	emit_operation(emitter, true, OP_ADD_TO_MEMORY, RCX, based_on(RSP, 0));
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_clear_and_return(emitter, SAVED_RCX, SAVED_RCX);
}

static void emit_return_routines(struct arena *arena)
{
	struct arena_routines *routines = arena->routines;
	struct emitter emitter = begin_routine(arena);

	routines->after_return_table = emitter.at;
	emit_position(&emitter, STATE_TARGET_ON_STACK_BELOW_8_RCX_SAVED);
	emit_restore(&emitter, RCX, SAVED_RCX);
	routines->for_return = routines->for_return_with_flags = emitter.at;
	emit_position(&emitter, STATE_TARGET_ON_STACK_BELOW_8);
	emit_save(&emitter, RAX, SAVED_RAX);
	emit_restore(&emitter, RAX, 0);
	emit_search(&emitter, FOR_RETURN);
	emitter_end(&emitter);
	if (!routines->are_wide)
		return;
	emitter = begin_routine(arena);
	emit_position(&emitter, STATE_TARGET_ON_STACK_BELOW_8);
	emit_quick_return(&emitter);
	routines->for_return = emitter_end(&emitter)->code;
}

void indirect_prepare_arena(struct arena *arena)
{
	struct arena_routines *routines = arena->routines;

	if (routines && routines->for_jump && routines->are_wide == lookup_table_is_wide)
		return;
	routines = area_take(&arena->areas[AREA_LITERALS], sizeof *routines);
	*routines = (struct arena_routines){ .gate = gate_entry,
		                             .system_call_gate = gate_system_call_entry,
		                             .call_native = gate_call_native,
		                             .are_wide = lookup_table_is_wide };
	arena->routines = routines;
	emit_return_routines(arena);
	gate_return_routine = routines->for_return;
	routines->for_call = emit_lookup_routine(arena, FOR_CALL);
	routines->for_tail_call = emit_lookup_routine(arena, FOR_TAIL_CALL);
	routines->for_jump = emit_lookup_routine(arena, FOR_JUMP);
}

void indirect_expect_return(uintptr_t pc, const uint8_t *code)
{
	if (!lookup_table_is_wide || !return_table_add(pc, code, false))
		lookup_table_add_ahead(pc, code);
}

void emit_push_return_address(struct emitter *emitter, uintptr_t address)
{
	if (address > INT32_MAX) {
		emit_through(emitter, GROUP_PUSH, emit_literal(emitter, address));
		return;
	}
	emit(emitter, OP_PUSH_CONSTANT);
	emit_32(emitter, (uint32_t)address);
}

void emit_return(struct emitter *emitter, const struct instruction *instruction,
                 bool flags_are_live)
{
	const struct arena_routines *routines = emitter->arena->routines;
	int32_t popped = instruction->popped_bytes;

	/* The return address moves up, over the last of the bytes that are popped. */
	if (popped) {
		emit_operation(emitter, false, 0x8F, 0, based_on(RSP, popped - 8));
		emit_position(emitter, STATE_ABOVE_8);
		emit_move_stack(emitter, popped - 8);
		emit_position(emitter, STATE_TARGET_ON_STACK_BELOW_8);
	}
	if (flags_are_live || popped || !routines->are_wide)
		emit_transfer(emitter, OP_JUMP, routines->for_return_with_flags);
	else
		emit_quick_return(emitter);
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
	bool is_call = instruction->uses_offset_table;
	int32_t below = is_call ? 8 : JUMP_FRAME;

	emit_move_stack(emitter, -below);
	emit_position(emitter, is_call ? STATE_BELOW_8 : STATE_BELOW_136);
	emit_save(emitter, RAX, SAVED_RAX);
	emit_position(emitter, is_call ? STATE_BELOW_8_RAX_SAVED : STATE_BELOW_136_RAX_SAVED);
	emit_load_target(emitter, instruction, below);
	emit_transfer(emitter, OP_JUMP, is_call ? routines->for_tail_call : routines->for_jump);
}

void emit_landing(struct emitter *emitter, enum entry_kind kind)
{
	if (kind == ENTRY_PLAIN)
		return;
	emit_entry(emitter, kind == ENTRY_CALL ? STATE_BELOW_8 : STATE_BELOW_136, kind);
	emit_move_stack(emitter, kind == ENTRY_CALL ? 8 : JUMP_FRAME);
}
