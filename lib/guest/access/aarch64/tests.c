#include "guest/access/aarch64/tests.h"

#include "guest/access/overwritten_marks.h"
#include "shared/heap/span.h"

#include <stdlib.h>

#define OP_SET_BIT_5 0x321B0000U
#define TIMES_4096 (1U << 22)
#define EXTENDED(extension, shift) ((uint32_t)(extension) << 13 | (uint32_t)(shift) << 10)

enum {
	CONSTANT_BITS = 12,
	LEAST_GAP = 16
};

static_assert((FREED_BYTE | 1 << 5) == GUARD_BYTE, "one comparison finds both");

static void emit_address(struct emitter *emitter, struct access access)
{
	uint32_t op = access.offset < 0 ? OP_SUBTRACT_CONSTANT : OP_ADD_CONSTANT;
	uint32_t distance = (uint32_t)abs(access.offset);

	if (access.index != ZERO_REGISTER)
		emit_32(emitter,
		        OPERATION(OP_ADD_EXTENDED | EXTENDED(access.extension, access.shift), X16,
		                  access.base, access.index));
	else
		emit_32(emitter,
		        WITH_CONSTANT(op, X16, access.base, bits(distance, 0, CONSTANT_BITS)));
	if (distance >> CONSTANT_BITS)
		emit_32(emitter,
		        WITH_CONSTANT(op | TIMES_4096, X16, X16, distance >> CONSTANT_BITS));
}

static void emit_test_of_byte(struct emitter *emitter, unsigned offset)
{
	emit_32(emitter, WITH_CONSTANT(OP_LOAD_8, X17, X16, offset));
	emit_32(emitter, OPERATION(OP_SET_BIT_5, X17, X17, 0));
	emit_32(emitter, WITH_CONSTANT(OP_SUBTRACT_CONSTANT, X17, X17, GUARD_BYTE));
	emit_32(emitter, OP_IF_ZERO | X17);
}

static void emit_filter_test(struct emitter *emitter, unsigned offset)
{
	emit_32(emitter, WITH_CONSTANT(OP_ADD_CONSTANT, X16, X16, offset));
	emit_32(emitter, OPERATION(OP_KEEP_LOW_16, X16, X16, 0));
	emit_constant(emitter, X17, (uintptr_t)overwritten_filter);
	emit_32(emitter, OPERATION(OP_ADD, X17, X17, X16));
	emit_32(emitter, WITH_CONSTANT(OP_LOAD_8, X17, X17, 0));
	emit_32(emitter, OP_IF_ZERO | X17);
}

static void emit_plain_test(struct emitter *emitter, struct access access)
{
	emit_address(emitter, access);
	/* One that is not aligned, as a pair seldom is, may begin before a block and end inside. */
	if (access.size >= LEAST_GAP || access.offset % access.size)
		for (unsigned offset = 0; offset < access.size; offset += LEAST_GAP)
			emit_test_of_byte(emitter, offset);
	emit_test_of_byte(emitter, access.size - 1U);
	if (overwritten_filter)
		emit_filter_test(emitter, access.size - 1U);
}

uint8_t *emit_test(struct emitter *emitter, struct access access)
{
	emit_push(emitter, STATE_TEST);
	/* The bytes of the others are not known from their operands, and may not all be readable.
	 */
	if (access.kind == ACCESS_PLAIN)
		emit_plain_test(emitter, access);
	else
		emit_32(emitter, OP_IF_ZERO | ZERO_REGISTER);
	emit_pop(emitter, STATE_BODY);
	return emitter->at - INSTRUCTION_BYTES;
}

void emit_rare_half(struct emitter *emitter, uint32_t instruction, uint8_t *start,
                    const uint8_t *last)
{
	for (uint8_t *at = start; at < last; at += INSTRUCTION_BYTES)
		if (decode_flow(*(const uint32_t *)at) == FLOW_BRANCH)
			land_at(at, emitter->at);
	emit_position(emitter, STATE_SPILLED);
	emit_constant(emitter, X16, instruction);
	emit_gate_call_for(emitter, GATE_TEST, emitter->pc);
	emit_transfer(emitter, OP_JUMP, last);
}
