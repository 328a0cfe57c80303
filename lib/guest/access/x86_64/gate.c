/* The C side of the gate. */
#include "guest/access/return_cache.h"
#include "guest/access/system_call_buffers.h"
#include "guest/access/system_calls.h"
#include "guest/access/translator.h"
#include "guest/access/x86_64/operand_check.h"
#include "guest/access/x86_64/program_state.h"

static const struct stub *stub_of(const struct gate_frame *frame)
{
	return (const struct stub *)(frame->return_address - STUB_CODE_BYTES);
}

/* Those that the search saved below the return address. A stale pointer could hide a leak. */
static void clear_saved_registers(struct gate_frame *frame)
{
	uint8_t *return_slot = frame->red_zone + RED_ZONE - sizeof(uintptr_t);

	for (int slot = SAVED_RDX; slot <= SAVED_RAX; slot += 8)
		*(volatile uintptr_t *)(return_slot + slot) = 0;
}

void gate_dispatch(struct gate_frame *frame)
{
	const struct stub *stub = stub_of(frame);

	if (stub->kind == STUB_TEST) {
		operand_check(frame, &((const struct test_stub *)(stub + 1) - 1)->access);
		return;
	}
	if (stub->kind == STUB_MISS && stub->entry_kind != ENTRY_JUMP)
		clear_saved_registers(frame);
	if (stub->entry_kind == ENTRY_CALL)
		return_cache_fill((const uintptr_t *)(frame + 1));
	frame->return_address = stub->kind == STUB_MISS
	                                ? translator_look_up(gate_frame_pc(frame), stub->entry_kind)
	                                : translator_follow(stub);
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
	struct call_site site = gate_frame_site(frame);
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
	struct call_site site = gate_frame_site(frame);
	struct system_call call;

	describe_call(frame,
	              (long)(frame->registers[RCX] - (uintptr_t)gate_system_calls) /
	                      GATE_SYSTEM_CALL_BYTES,
	              &call);
	system_call_check_after(&call, &site);
	system_call_finish();
}
