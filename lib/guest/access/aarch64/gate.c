/* The C side of the gate. */
#include "guest/access/aarch64/gate_frame.h"
#include "guest/access/aarch64/operand_check.h"
#include "guest/access/aarch64/resume.h"
#include "guest/access/system_call_buffers.h"
#include "guest/access/system_calls.h"
#include "guest/access/translator.h"

#include <string.h>

static_assert(CALL_IN_GATE == 0 && CALL_IN_PLACE == 1 && CALL_EMULATED == SYSTEM_CALL_PLANS - 1,
              "the copier puts a branch for each after the call of the gate");

void gate_call_keeping_vectors(void (*function)(void *), void *argument, void *top)
{
	if (top)
		cpu_call_on_stack(top, function, argument);
	else
		function(argument);
}

/* The stub then takes its branch again. */
static void follow(struct gate_frame *frame, bool is_stale)
{
	const struct stub *stub =
		(const void *)((const uint8_t *)frame->return_address - offsetof(struct stub, pop));
	struct destination found = translator_follow(&(struct fragment_exit){
		stub->pc_plus_one - 1, ENTRY_PLAIN, (uint8_t *)stub_site(stub), stub, is_stale });

	if (!found.entry)
		resume_at(frame, found.code);
}

void gate_exit(struct gate_frame *frame)
{
	follow(frame, false);
}

void gate_stale(struct gate_frame *frame)
{
	follow(frame, true);
}

void gate_miss(struct gate_frame *frame)
{
	struct destination found = translator_look_up(frame->spill.pc_plus_one - 1, ENTRY_JUMP);

	if (!found.entry)
		resume_at(frame, found.code);
	frame->return_address = (const uint32_t *)found.entry;
}

void gate_test(struct gate_frame *frame)
{
	operand_check(frame, decode_access((uint32_t)frame->registers[X16]));
}

static struct system_call describe_call(const struct gate_frame *frame)
{
	struct system_call call = { .number = (int)frame->registers[8],
		                    .result = (long)frame->registers[0],
		                    .sp = (uintptr_t)(frame + 1),
		                    .pc = frame->spill.pc_plus_one - 1 + INSTRUCTION_BYTES };

	memcpy(call.arguments, frame->registers, sizeof call.arguments);
	return call;
}

void gate_before_system_call(struct gate_frame *frame)
{
	struct instruction_site site = gate_frame_site(frame);
	struct system_call call = describe_call(frame);

	system_call_check_before(&call, &site);
	enum system_call_plan plan = system_call_prepare(&call);

	frame->return_address += plan;
	frame->registers[X16] = call.arguments[0];
	if (plan == CALL_EMULATED)
		frame->registers[0] = (uintptr_t)call.result;
}

void gate_after_system_call(struct gate_frame *frame)
{
	struct instruction_site site = gate_frame_site(frame);
	struct system_call call = describe_call(frame);

	call.arguments[0] = frame->registers[X16];
	system_call_check_after(&call, &site);
	system_call_finish();
}
