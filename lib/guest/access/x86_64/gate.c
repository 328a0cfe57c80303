/* The C side of the gate. */
#include "guest/access/system_call_buffers.h"
#include "guest/access/system_calls.h"
#include "guest/access/translator.h"
#include "guest/access/translator_lock.h"
#include "guest/access/x86_64/operand_check.h"
#include "guest/access/x86_64/stack_load.h"
#include "guest/access/x86_64/tests.h"

static const struct stub *stub_of(const struct gate_frame *frame)
{
	return stub_returning_to(frame->return_address);
}

/* Those that the search saved below the return address. A stale pointer could hide a leak. */
static void clear_saved_registers(struct gate_frame *frame)
{
	uint8_t *return_slot = frame->red_zone + RED_ZONE - sizeof(uintptr_t);

	for (int slot = SAVED_RDX; slot <= SAVED_RAX; slot += 8)
		*(volatile uintptr_t *)(return_slot + slot) = 0;
}

static NOINLINE void run_new_test(struct gate_frame *frame, const struct stub *stub)
{
	struct new_test test = { .stub = stub };

	with_translator_lock(tests_complete, &test);
	if (test.access.size)
		operand_check(frame, &test.access);
	frame->return_address = stub_site(stub) + sizeof stub->to_site;
}

static NOINLINE void look_up(struct gate_frame *frame, enum entry_kind kind)
{
	if (kind != ENTRY_JUMP)
		clear_saved_registers(frame);
	frame->return_address = translator_look_up(gate_frame_pc(frame), kind).code;
}

static NOINLINE void check_stack_load(struct gate_frame *frame, const struct stub *stub)
{
	struct stack_load load = { .frame = frame, .site = stub_site(stub) };

	with_translator_lock(stack_load_check, &load);
	if (load.switches_stack)
		translator_stop(LOSS_GENERATED_STACK);
	frame->return_address = load.switches_stack ? (const uint8_t *)gate_frame_pc(frame)
	                                            : load.site + sizeof stub->to_site;
}

void gate_dispatch(struct gate_frame *frame)
{
	const struct stub *stub = stub_of(frame);
	enum stub_kind kind = stub_kind(stub);

	if (kind == STUB_TEST) {
		operand_check(frame, &((const struct test_stub *)(stub + 1) - 1)->access);
		return;
	}
	if (kind == STUB_MISS)
		look_up(frame, stub_entry_kind(stub));
	else if (kind == STUB_STACK_LOAD)
		check_stack_load(frame, stub);
	else if (kind > STUB_TEST)
		run_new_test(frame, stub);
	else
		frame->return_address =
			translator_follow(&(struct fragment_exit){
						  gate_frame_pc(frame), stub_entry_kind(stub),
						  stub_site(stub), stub, kind == STUB_STALE })
				.code;
}

static void describe_call(const struct gate_frame *frame, long number, struct system_call *call)
{
	static const uint8_t arguments[SYSTEM_CALL_ARGUMENTS] = { RDI, RSI, RDX, R10, R8, R9 };

	call->number = number;
	call->result = (long)frame->registers[RAX];
	for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		call->arguments[i] = frame->registers[arguments[i]];
	call->sp = (uintptr_t)(frame + 1);
	call->pc = gate_frame_pc(frame) + SYSCALL_INSTRUCTION_BYTES;
}

void gate_before_system_call(struct gate_frame *frame)
{
	const uint8_t *in_place = stub_site(stub_of(frame));
	struct instruction_site site = gate_frame_site(frame);
	struct system_call call;

	describe_call(frame, (int)frame->registers[RAX], &call);
	system_call_check_before(&call, &site);
	enum system_call_plan plan = system_call_prepare(&call);

	if ((unsigned long)call.number >= GATE_SYSTEM_CALLS)
		plan = CALL_IN_PLACE;
	frame->return_address = in_place + (plan == CALL_IN_PLACE ? 0 : SYSCALL_INSTRUCTION_BYTES);
	frame->registers[RCX] =
		plan == CALL_IN_GATE
			? (uintptr_t)&gate_system_calls[call.number * GATE_SYSTEM_CALL_BYTES]
			: (uintptr_t)gate_skip_system_call;
	if (plan == CALL_EMULATED) {
		frame->registers[RAX] = (uintptr_t)call.result;
		frame->registers[R11] = frame->flags;
	}
}

void gate_after_system_call(struct gate_frame *frame)
{
	struct instruction_site site = gate_frame_site(frame);
	struct system_call call;

	describe_call(frame,
	              (long)(frame->registers[RCX] - (uintptr_t)gate_system_calls) /
	                      GATE_SYSTEM_CALL_BYTES,
	              &call);
	system_call_check_after(&call, &site);
	system_call_finish();
}
