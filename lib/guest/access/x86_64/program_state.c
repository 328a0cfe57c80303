/* Gets the program's own registers back from those of a copy. */
#include "guest/access/backend.h"
#include "guest/access/x86_64/gate_frame.h"
#include "guest/access/x86_64/states.h"

enum pc_source {
	PC_OF_POSITION,
	PC_IN_RAX,
	PC_ON_STACK, /* it may be a copy's address by now */
	PC_IN_GATE_FRAME,
	PC_OF_CALLING_STUB
};

/* Offsets from rsp are 0 for a register that is intact. */
struct recovery {
	int16_t below;
	int8_t rax_at, rcx_at, rdx_at;
	uint8_t pc_source;
	bool is_test;
};

#define ALL_SAVED SAVED_RAX, SAVED_RCX, SAVED_RDX

static const struct recovery recoveries[PROGRAM_STATE_COUNT] = {
	[STATE_TEST] = { .is_test = true },
	[STATE_TEST_BELOW_128] = { 128, .is_test = true },
	[STATE_TEST_BELOW_128_RCX_SAVED] = { 128, .rcx_at = SAVED_RCX, .is_test = true },
	[STATE_BELOW_8] = { .below = 8 },
	[STATE_ABOVE_8] = { .below = -8 },
	[STATE_BELOW_128] = { .below = 128 },
	[STATE_BELOW_128_RCX_SAVED] = { 128, .rcx_at = SAVED_RCX },
	[STATE_BELOW_128_RAX_RCX_SAVED] = { 128, .rax_at = SAVED_RAX, .rcx_at = SAVED_RCX },
	[STATE_BELOW_128_BASE_SAVED] = { .below = 128 },
	[STATE_BELOW_128_SAVED_FOR_CALL] = { 128, SAVED_RAX - 8, SAVED_RCX - 8 },
	[STATE_TARGET_IN_RAX_BELOW_8] = { 8, SAVED_RAX, .pc_source = PC_IN_RAX },
	[STATE_TARGET_IN_RAX_BELOW_128] = { 128, SAVED_RAX, SAVED_RCX, .pc_source = PC_IN_RAX },
	[STATE_TARGET_IN_RAX_BELOW_8_ALL_SAVED] = { 8, ALL_SAVED, .pc_source = PC_IN_RAX },
	[STATE_TARGET_IN_RAX_BELOW_128_ALL_SAVED] = { 128, ALL_SAVED, .pc_source = PC_IN_RAX },
	[STATE_TARGET_ON_STACK_BELOW_8] = { 8, .pc_source = PC_ON_STACK },
	[STATE_TARGET_ON_STACK_BELOW_8_ALL_SAVED] = { 8, ALL_SAVED, .pc_source = PC_ON_STACK },
	[STATE_TARGET_ON_STACK_BELOW_8_RCX_SAVED] = { 8, .rcx_at = SAVED_RCX,
	                                              .pc_source = PC_ON_STACK },
	[STATE_TARGET_IN_GATE_FRAME_BELOW_8_ALL_SAVED] = { 8, ALL_SAVED,
	                                                   .pc_source = PC_IN_GATE_FRAME },
	[STATE_TARGET_IN_GATE_FRAME_BELOW_128_ALL_SAVED] = { 128, ALL_SAVED,
	                                                     .pc_source = PC_IN_GATE_FRAME },
	[STATE_TARGET_IN_GATE_FRAME] = { GATE_FRAME_PC_DEPTH, .pc_source = PC_IN_GATE_FRAME },
};

/* Where a thread is in an arena. */
struct whereabouts {
	struct recovery recovery;
	uintptr_t pc;
	const uint8_t *after_test; /* where the instruction itself begins, if it is in a test */
	enum program_state state;
	const uint8_t *state_start;
};

static greg_t on_stack(const mcontext_t *machine, int offset)
{
	return *(const greg_t *)(machine->gregs[REG_RSP] + offset);
}

static struct whereabouts in_fragment(const struct arena *arena, uintptr_t at)
{
	const struct fragment *fragment = arena_fragment_at(arena, at);
	const struct position *position = fragment_position_at(fragment, at);
	struct whereabouts found = { recoveries[position->state],
		                     fragment->pc + position->source_offset, NULL, position->state,
		                     fragment->code + position->offset };

	while (found.recovery.is_test && position->state != STATE_BODY)
		position++;
	if (found.recovery.is_test)
		found.after_test = fragment->code + position->offset;
	return found;
}

static struct whereabouts in_stub(const struct stub *stub, uintptr_t at)
{
	struct whereabouts found = { .pc = stub_pc(stub) };

	if (at == (uintptr_t)&stub->push)
		found.recovery.below = RED_ZONE;
	else if (at == (uintptr_t)&stub->call)
		found.recovery.below = RED_ZONE + 8;
	else if (at == (uintptr_t)stub && stub_entry_kind(stub) == ENTRY_CALL)
		found.recovery.below = 8;
	return found;
}

static struct whereabouts in_test_stub(const struct test_stub *test, uintptr_t at)
{
	struct whereabouts found = { recoveries[STATE_TEST], stub_pc(&test->stub),
		                     .after_test = stub_site(&test->stub) };

	if (at >= (uintptr_t)&test->stub)
		return in_stub(&test->stub, at);
	if (test->keeps_flags)
		found.recovery = recoveries[STATE_TEST_BELOW_128_RCX_SAVED];
	return found;
}

static bool find_whereabouts(uintptr_t at, struct whereabouts *found)
{
	const struct arena *arena = code_cache_arena_at(at);

	if (!arena)
		return false;
	const struct area *areas = arena->areas;

	if (at < (uintptr_t)areas[AREA_CODE].end)
		*found = in_fragment(arena, at);
	else if (at < (uintptr_t)areas[AREA_LITERALS].end) /* in a gate_approach */
		*found = (struct whereabouts){ .recovery = { RED_ZONE + 16,
			                                     .pc_source = PC_OF_CALLING_STUB } };
	else if (at < (uintptr_t)areas[AREA_EXITS].end)
		*found = in_stub(
			(const struct stub *)(at - (at - (uintptr_t)areas[AREA_EXITS].start) %
		                                           sizeof(struct stub)),
			at);
	else
		*found = in_test_stub(
			(const struct test_stub *)(at - at % sizeof(struct test_stub)), at);
	return true;
}

/* The state begins with  movabs REGISTER, ADDRESS,  or just after the instruction that used it. */
static int saved_base(const uint8_t *code)
{
	static const uint8_t saved_as[MACHINE_REGISTERS] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX,
		                                             REG_RSP, REG_RBP, REG_RSI, REG_RDI,
		                                             REG_R8,  REG_R9,  REG_R10, REG_R11,
		                                             REG_R12, REG_R13, REG_R14, REG_R15 };
	bool is_movabs = code[1] >= 0xB8;

	/* Else  mov REGISTER, [rsp + SAVED_RAX]  */
	return saved_as[is_movabs ? (code[0] & 1) << 3 | (code[1] & 7)
	                          : (code[0] & 4) << 1 | (code[2] >> 3 & 7)];
}

static greg_t original_pc(const mcontext_t *machine, const struct whereabouts *where)
{
	switch (where->recovery.pc_source) {
	case PC_IN_RAX:
		return machine->gregs[REG_RAX];
	case PC_ON_STACK:
		return on_stack(machine, 0);
	case PC_IN_GATE_FRAME:
		return on_stack(machine, where->recovery.below - GATE_FRAME_PC_DEPTH) - 1;
	case PC_OF_CALLING_STUB:
		return (greg_t)stub_pc(stub_returning_to((const uint8_t *)on_stack(machine, 0)));
	default:
		return (greg_t)where->pc;
	}
}

static void recover(mcontext_t *machine, const struct whereabouts *where)
{
	const struct recovery *recovery = &where->recovery;
	greg_t *registers = machine->gregs;
	greg_t pc = original_pc(machine, where);

	if (recovery->rax_at)
		registers[REG_RAX] = on_stack(machine, recovery->rax_at);
	if (recovery->rcx_at)
		registers[REG_RCX] = on_stack(machine, recovery->rcx_at);
	if (recovery->rdx_at)
		registers[REG_RDX] = on_stack(machine, recovery->rdx_at);
	if (where->state == STATE_BELOW_128_BASE_SAVED)
		registers[saved_base(where->state_start)] = on_stack(machine, SAVED_RAX);
	if (where->state == STATE_COUNTED_DOWN)
		registers[REG_RCX]++;
	if (where->state == STATE_AFTER_SYSTEM_CALL)
		registers[REG_RCX] = pc;
	registers[REG_RSP] += recovery->below;
	registers[REG_RIP] = pc;
}

static uintptr_t offset_in_system_calls(const mcontext_t *machine)
{
	return (uintptr_t)machine->gregs[REG_RIP] - (uintptr_t)gate_system_calls;
}

static bool has_finished_call(const mcontext_t *machine)
{
	uintptr_t offset = offset_in_system_calls(machine);

	return offset / GATE_SYSTEM_CALL_BYTES < GATE_SYSTEM_CALLS &&
	       offset % GATE_SYSTEM_CALL_BYTES == GATE_SYSTEM_CALL_DONE;
}

bool program_state_finished_call(const ucontext_t *context, struct system_call *call)
{
	if (!has_finished_call(&context->uc_mcontext))
		return false;
	cpu_interrupted_call(context, call);
	call->number =
		(long)(offset_in_system_calls(&context->uc_mcontext) / GATE_SYSTEM_CALL_BYTES);
	return true;
}

static bool recover_from_system_call(mcontext_t *machine)
{
	greg_t *registers = machine->gregs;

	if (offset_in_system_calls(machine) / GATE_SYSTEM_CALL_BYTES >= GATE_SYSTEM_CALLS)
		return false;
	greg_t pc = on_stack(machine, 8) - 1;
	greg_t next = pc + SYSCALL_INSTRUCTION_BYTES;

	registers[REG_RIP] = has_finished_call(machine) ? next : pc;
	registers[REG_RCX] = next;
	registers[REG_RSP] += 16 + RED_ZONE;
	return true;
}

bool program_state_recover(mcontext_t *machine)
{
	struct whereabouts where;
	bool was_in_copy = recover_from_system_call(machine);

	for (; find_whereabouts((uintptr_t)machine->gregs[REG_RIP], &where); was_in_copy = true)
		recover(machine, &where);
	return was_in_copy;
}

bool program_state_skip_test(mcontext_t *machine)
{
	struct whereabouts where;

	if (!find_whereabouts((uintptr_t)machine->gregs[REG_RIP], &where) ||
	    !where.recovery.is_test)
		return false;
	recover(machine, &where);
	machine->gregs[REG_RIP] = (greg_t)where.after_test;
	return true;
}

bool program_state_is_single_stepping(const mcontext_t *machine)
{
	return machine->gregs[REG_EFL] & TRAP_FLAG;
}

uintptr_t *program_state_native_pc(ucontext_t *context)
{
	return (uintptr_t *)&context->uc_mcontext.__reserved1[0];
}
