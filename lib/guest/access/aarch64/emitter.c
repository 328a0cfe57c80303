#include "guest/access/aarch64/emitter.h"

#include "shared/base/invariant.h"

#define PUSH_SPILL 0xA9BE47F0U      /* stp x16, x17, [sp, #-32]! */
#define POP_SPILL 0xA8C247F0U       /* ldp x16, x17, [sp], #32 */
#define SPILL_X14_X15 0xA9013FEEU   /* stp x14, x15, [sp, #16] */
#define RESTORE_X14_X15 0xA9413FEEU /* ldp x14, x15, [sp, #16] */
#define OP_MOVE_ZEROING 0xD2800000U
#define OP_MOVE_KEEPING 0xF2800000U
#define OP_LOAD_LITERAL 0x58000000U

enum {
	JUMP_REACH = 128 << 20
};

/* The rare halves of tests lie with the code, and there are no literals but the routines. */
const uint8_t area_shares[AREA_COUNT] = {
	[AREA_CODE] = 33, [AREA_LITERALS] = 2,  [AREA_EXITS] = 11,
	[AREA_TESTS] = 2, [AREA_FRAGMENTS] = 3, [AREA_POSITIONS] = 13
};

struct arena *emitter_arena(void)
{
	return code_cache_arena_for(code_cache_arena(0)->anchor);
}

static void publish(void *start, void *end)
{
	__builtin___clear_cache(start, end);
}

struct fragment *emitter_finish(struct emitter *emitter)
{
	publish(emitter->fragment->code, emitter->at);
	return emitter_end(emitter);
}

void emit_constant(struct emitter *emitter, unsigned target, uint64_t value)
{
	for (unsigned part = 0; part < 4; part++, value >>= 16)
		if (!part || (uint16_t)value)
			emit_32(emitter, (part ? OP_MOVE_KEEPING : OP_MOVE_ZEROING) | part << 21 |
			                         (uint32_t)(uint16_t)value << 5 | target);
}

void emit_push(struct emitter *emitter, unsigned state)
{
	emit_32(emitter, PUSH_SPILL);
	emit_position(emitter, state | STATE_SPILLED);
}

void emit_pop(struct emitter *emitter, unsigned state)
{
	emit_32(emitter, POP_SPILL);
	emit_position(emitter, state);
}

void emit_spill_x14_x15(struct emitter *emitter, unsigned state)
{
	emit_32(emitter, SPILL_X14_X15);
	emit_position(emitter, state | STATE_SPILLED | STATE_X14_X15_SPILLED);
}

void emit_restore_x14_x15(struct emitter *emitter, unsigned state)
{
	emit_32(emitter, RESTORE_X14_X15);
	emit_position(emitter, state | STATE_SPILLED);
}

static uint32_t distance(const void *site, const void *target, unsigned bit_count)
{
	return bits((uint32_t)((const uint32_t *)target - (const uint32_t *)site), 0, bit_count);
}

uint8_t *emit_branch_forwards(struct emitter *emitter, uint32_t word)
{
	emit_32(emitter, word);
	return emitter->at - INSTRUCTION_BYTES;
}

void land_at(uint8_t *site, const uint8_t *target)
{
	uint32_t *word = (uint32_t *)site;

	*word |= *word == OP_JUMP ? distance(site, target, 26) : distance(site, target, 19) << 5;
}

void emit_transfer(struct emitter *emitter, uint32_t op, const void *target)
{
	invariant(is_within_reach(emitter->at, target));
	emit_32(emitter, op | distance(emitter->at, target, 26));
}

bool is_within_reach(const void *site, const void *target)
{
	return (uintptr_t)target - (uintptr_t)site + JUMP_REACH < 2 * (uintptr_t)JUMP_REACH;
}

/* A jump is one of the few instructions that may be replaced while other cores run it. */
void transfer_set_target(uint8_t *site, const void *target)
{
	*(volatile uint32_t *)site = OP_JUMP | distance(site, target, 26);
	publish(site, site + INSTRUCTION_BYTES);
}

void emit_gate_call(struct emitter *emitter, enum gate_purpose purpose)
{
	emit_32(emitter,
	        WITH_CONSTANT(OP_STORE_64, X30, STACK_POINTER, offsetof(struct spill, x30) / 8));
	emit_transfer(emitter, OP_CALL, emitter->arena->routines->to_gate[purpose]);
}

void emit_gate_call_for(struct emitter *emitter, enum gate_purpose purpose, uintptr_t pc)
{
	emit_constant(emitter, X17, pc + 1);
	emit_gate_call(emitter, purpose);
}

void emit_exit(struct emitter *emitter, enum gate_purpose purpose, uintptr_t pc,
               const uint8_t *entry)
{
	struct area *exits = &emitter->arena->areas[AREA_EXITS];
	struct stub *stub = (struct stub *)exits->next;
	struct emitter rare = { emitter->arena, .at = (uint8_t *)stub };

	emit_32(&rare, PUSH_SPILL);
	land_at(emit_branch_forwards(&rare, OP_LOAD_LITERAL | X17), (uint8_t *)&stub->pc_plus_one);
	emit_gate_call(&rare, purpose);
	emit_32(&rare, POP_SPILL);
	emit_transfer(&rare, OP_JUMP, emitter->at);
	invariant(rare.at == (uint8_t *)&stub->pc_plus_one);
	stub->pc_plus_one = pc + 1;
	publish(stub, rare.at);
	emit_transfer(emitter, OP_JUMP,
	              entry && is_within_reach(emitter->at, entry) ? entry : (uint8_t *)stub);
	area_take(exits, sizeof *stub);
}
