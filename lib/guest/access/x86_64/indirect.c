#include "guest/access/x86_64/indirect.h"

#include "guest/access/backend.h"
#include "guest/access/lookup_table.h"
#include "guest/access/x86_64/direct_tables.h"

/* What tells a search for a return address from one for the target of a jump or call. */
struct search {
	enum entry_kind kind;
	int32_t below; /* how far the stack pointer is from the program's */
	enum program_state searching, missed;
};

static const struct search return_search = { ENTRY_PLAIN, 8, STATE_TARGET_IN_RAX_BELOW_8_ALL_SAVED,
	                                     STATE_TARGET_IN_GATE_FRAME_BELOW_8_ALL_SAVED };
/* A jump may come from a leaf function, whose red zone is in use. */
static const struct search jump_search = { ENTRY_JUMP, RED_ZONE,
	                                   STATE_TARGET_IN_RAX_BELOW_128_ALL_SAVED,
	                                   STATE_TARGET_IN_GATE_FRAME_BELOW_128_ALL_SAVED };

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
static void emit_miss(struct emitter *emitter, const struct search *search)
{
	int32_t to_pc = search->below - GATE_FRAME_PC_DEPTH;

	emit_operation(emitter, true, OP_LEA, RCX, based_on(RAX, 1));
	emit_save(emitter, RCX, to_pc);
	emit_position(emitter, search->missed);
	emit_restore_all(emitter);
	emit_move_stack(emitter, to_pc);
	emit_position(emitter, STATE_TARGET_IN_GATE_FRAME);
	emit_through(emitter, GROUP_CALL, &emitter->arena->routines->gate);
	/* As the rest of a stub. */
	emit(emitter, 0, 0, 0, 0, 0, STUB_KINDS(STUB_MISS, search->kind));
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

/*
 * The target is in rax, where it stays, and the program's rax and rcx are saved. What follows is
 * reached with the entry's code in rcx, and rdx saved too.
 */
static void emit_search(struct emitter *emitter, const struct search *search)
{
	uintptr_t table = (uintptr_t)lookup_table;

	emit_save(emitter, RDX, SAVED_RDX);
	emit_position(emitter, search->searching);
	emit_read_bucket(emitter);
	const uint8_t *compare = emitter->at;

	emit_operation(emitter, true, OP_LOAD, RCX,
	               in_table(RDX, table, offsetof(struct lookup_entry, negated_key)));
	emit_operation(emitter, true, OP_LEA, RCX,
	               (struct address){ LOOKUP_KIND_OFFSET(search->kind), RCX, RAX, 0, 0 });
	uint8_t *hit = emit_if_rcx_is_zero(emitter);

	emit_operation(emitter, false, OP_LOAD, RCX,
	               in_table(RDX, table, offsetof(struct lookup_entry, next)));
	uint8_t *miss = emit_if_rcx_is_zero(emitter);

	emit(emitter, 0x89, 0xCA); /* mov edx, ecx */
	emit_transfer(emitter, OP_JUMP, compare);
	land_here(emitter, miss);
	const uint8_t *to_gate = emitter->at;

	emit_miss(emitter, search);
	land_here(emitter, hit);
	emit_position(emitter, search->searching);
	emit_count_hit(emitter, to_gate);
	emit_operation(emitter, true, OP_LOAD, RCX,
	               in_table(RDX, table, offsetof(struct lookup_entry, code)));
}

static struct emitter begin_routine(struct arena *arena)
{
	struct area *code = &arena->areas[AREA_CODE];

	area_take(code, -(uintptr_t)code->next % CACHE_LINE);
	return emitter_begin(arena, 0);
}

static const uint8_t *emit_jump_routine(struct arena *arena)
{
	struct emitter emitter = begin_routine(arena);

	emit_position(&emitter, STATE_TARGET_IN_RAX_BELOW_128);
	emit_search(&emitter, &jump_search);
	emit_restore(&emitter, RDX, SAVED_RDX);
	emit(&emitter, 0xFF, 0xE1); /* jmp rcx */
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
	emit_operation(emitter, true, OP_XOR, RCX, based_on(RSP, 0));
	emit(emitter, 0x48, 0xC1, 0xC9, RETURN_TAG_SHIFT); /* ror rcx */
	emit(emitter, 0x85, 0xC9);                         /* test ecx, ecx */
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
	emit_position(&emitter, STATE_TARGET_IN_RAX_BELOW_8);
	emit_save(&emitter, RCX, SAVED_RCX);
	emit_search(&emitter, &return_search);
	emit_save(&emitter, RCX, 0);
	emit_position(&emitter, STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED);
	emit_restore_all(&emitter);
	emit_clear_and_return(&emitter, SAVED_RDX, SAVED_RAX);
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
	const uint8_t *for_jump = emit_jump_routine(arena);

	if (routines->are_wide)
		direct_tables_prepare(for_jump);
	emit_return_routines(arena);
	gate_return_routine = routines->for_return;
	routines->for_jump = for_jump;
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

/* rax = where the branch goes. The stack pointer is below the red zone. */
static void emit_load_target(struct emitter *emitter, const struct instruction *instruction)
{
	struct address operand = instruction->operand;

	if (instruction->rip_offset && is_within_reach(emitter->at, instruction->target)) {
		emit(emitter, 0x48, OP_LOAD, 0x05);
		emit_32(emitter, (uint32_t)(instruction->target - (uintptr_t)emitter->at - 4));
	} else if (instruction->rip_offset) {
		emit(emitter, 0x48, 0xA1);
		emit_bytes(emitter, &instruction->target, sizeof instruction->target);
	} else if (instruction->operand_is_memory || operand.base != RAX) {
		operand.displacement += operand.base == RSP ? RED_ZONE : 0;
		emit_operation(emitter, true, instruction->operand_is_memory ? OP_LOAD : OP_LEA,
		               RAX, operand);
	}
}

/* To the landing of the target in rax, which is there or else in the lookup table. */
static void emit_transfer_to_target(struct emitter *emitter, bool is_call)
{
	const struct arena_routines *routines = emitter->arena->routines;

	if (!routines->are_wide) {
		emit_transfer(emitter, is_call ? OP_CALL : OP_JUMP, routines->for_jump);
		return;
	}
	static_assert(JUMP_SLOTS == 1 << 16, "a mask would change the flags");
	emit(emitter, 0x0F, 0xB7, 0xC8); /* movzx ecx, ax */
	emit_operation(emitter, false, 0xFF, is_call ? GROUP_CALL : GROUP_JUMP,
	               (struct address){ (int32_t)(uintptr_t)jump_table, NO_REGISTER, RCX, 3, 0 });
}

/* `pushed` is how far the transfer will move the stack pointer. */
static void emit_take_target(struct emitter *emitter, const struct instruction *instruction,
                             int32_t pushed, enum program_state saved)
{
	emit_move_stack(emitter, -RED_ZONE);
	emit_position(emitter, STATE_BELOW_128);
	emit_save(emitter, RAX, SAVED_RAX - pushed);
	emit_save(emitter, RCX, SAVED_RCX - pushed);
	emit_position(emitter, saved);
	emit_load_target(emitter, instruction);
}

void emit_indirect_call(struct emitter *emitter, const struct instruction *instruction)
{
	emit_take_target(emitter, instruction, 8, STATE_BELOW_128_SAVED_FOR_CALL);
	emit_constant(emitter, RCX, instruction_end(instruction));
	emit_save(emitter, RCX, RED_ZONE - 8);
	emit_transfer_to_target(emitter, true);
}

void emit_indirect_jump(struct emitter *emitter, const struct instruction *instruction)
{
	emit_take_target(emitter, instruction, 0, STATE_BELOW_128_RAX_RCX_SAVED);
	emit_transfer_to_target(emitter, false);
}

/* Other targets share its slot in the jump table, and are searched for. */
static void emit_jump_landing(struct emitter *emitter)
{
	emit_entry(emitter, STATE_TARGET_IN_RAX_BELOW_128, ENTRY_JUMP);
	emit_constant(emitter, RCX, -emitter->pc);
	emit_operation(emitter, true, OP_LEA, RCX, (struct address){ 0, RCX, RAX, 0, 0 });
	uint8_t *is_meant = emit_if_rcx_is_zero(emitter);

	emit_transfer(emitter, OP_JUMP, emitter->arena->routines->for_jump);
	land_here(emitter, is_meant);
	emit_position(emitter, STATE_BELOW_128_RAX_RCX_SAVED);
	emit_restore(emitter, RAX, SAVED_RAX);
	emit_restore(emitter, RCX, SAVED_RCX);
	emit_move_stack(emitter, RED_ZONE);
}

void emit_landing(struct emitter *emitter, enum entry_kind kind)
{
	if (kind == ENTRY_JUMP)
		emit_jump_landing(emitter);
	if (kind != ENTRY_CALL)
		return;
	emit_entry(emitter, STATE_BELOW_8, kind);
	emit_move_stack(emitter, 8);
}
