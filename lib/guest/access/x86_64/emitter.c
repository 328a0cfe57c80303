#include "guest/access/x86_64/emitter.h"

#include "shared/base/invariant.h"

#include <sys/param.h>

enum {
	REX = 0x40,
	REX_W = 8,
	MOD_DISPLACEMENT_8 = 0x40,
	MOD_DISPLACEMENT_32 = 0x80,
	RM_HAS_SIB = 4,
	SIB_NO_INDEX = 4,
	SIB_NO_BASE = 5
};

const uint8_t area_shares[AREA_COUNT] = {
	[AREA_CODE] = 19, [AREA_LITERALS] = 2,  [AREA_EXITS] = 19,
	[AREA_TESTS] = 6, [AREA_FRAGMENTS] = 4, [AREA_POSITIONS] = 14
};

static void emit_opcode(struct emitter *emitter, unsigned opcode)
{
	if (opcode > UINT8_MAX)
		emit(emitter, (uint8_t)(opcode >> 8));
	emit(emitter, (uint8_t)opcode);
}

static unsigned high_bit(unsigned reg)
{
	return reg != NO_REGISTER && reg >= R8;
}

static void emit_address(struct emitter *emitter, unsigned reg, struct address address)
{
	bool has_base = address.base != NO_REGISTER;
	bool has_sib = !has_base || address.index != NO_REGISTER || address.base % 8 == RSP;
	unsigned mod = 0;

	/* Without a displacement, rbp and r13 would mean rip. */
	if (has_base && (address.displacement || address.base % 8 == RBP))
		mod = address.displacement == (int8_t)address.displacement ? MOD_DISPLACEMENT_8
		                                                           : MOD_DISPLACEMENT_32;
	emit(emitter, (uint8_t)(mod | reg % 8 << 3 | (has_sib ? RM_HAS_SIB : address.base % 8)));
	if (has_sib)
		emit(emitter,
		     (uint8_t)(address.scale_log2 << 6 |
		               (address.index == NO_REGISTER ? SIB_NO_INDEX : address.index % 8)
		                       << 3 |
		               (has_base ? address.base % 8 : SIB_NO_BASE)));
	if (mod == MOD_DISPLACEMENT_8)
		emit(emitter, (uint8_t)address.displacement);
	else if (mod || !has_base)
		emit_32(emitter, (uint32_t)address.displacement);
}

void emit_operation(struct emitter *emitter, bool is_64_bits, unsigned opcode, unsigned reg,
                    struct address address)
{
	unsigned rex = (is_64_bits ? REX_W : 0) | high_bit(reg) << 2 |
	               high_bit(address.index) << 1 | high_bit(address.base);

	if (address.segment_prefix)
		emit(emitter, address.segment_prefix);
	if (rex)
		emit(emitter, (uint8_t)(REX | rex));
	emit_opcode(emitter, opcode);
	emit_address(emitter, reg, address);
}

void emit_save(struct emitter *emitter, enum machine_register reg, int32_t offset)
{
	emit_operation(emitter, true, OP_STORE, reg, based_on(RSP, offset));
}

void emit_restore(struct emitter *emitter, enum machine_register reg, int32_t offset)
{
	emit_operation(emitter, true, OP_LOAD, reg, based_on(RSP, offset));
}

void emit_move_stack(struct emitter *emitter, int32_t bytes)
{
	emit_operation(emitter, true, OP_LEA, RSP, based_on(RSP, bytes));
}

void emit_constant(struct emitter *emitter, enum machine_register reg, uint64_t value)
{
	emit(emitter, (uint8_t)(REX | REX_W | high_bit(reg)), (uint8_t)(0xB8 | reg % 8));
	emit_bytes(emitter, &value, sizeof value);
}

void emit_through(struct emitter *emitter, unsigned group, const void *word)
{
	emit(emitter, 0xFF, (uint8_t)(group << 3 | RM_RELATIVE_TO_RIP));
	emit_32(emitter, (uint32_t)((const uint8_t *)word - emitter->at - 4));
}

const void *emit_literal(struct emitter *emitter, uintptr_t value)
{
	uintptr_t *literal = area_take(&emitter->arena->areas[AREA_LITERALS], sizeof value);

	*literal = value;
	return literal;
}

void transfer_set_target(uint8_t *site, const void *target)
{
	typedef volatile int32_t distance __attribute__((aligned(1)));

	*(distance *)site = (int32_t)((const uint8_t *)target - site - 4);
}

uint8_t *emit_transfer(struct emitter *emitter, unsigned opcode, const void *target)
{
	emit_opcode(emitter, opcode);
	transfer_set_target(emitter->at, target);
	emitter->at += 4;
	return emitter->at - 4;
}

static const struct gate_approach *approach_for(struct arena *arena, enum stub_kind kind,
                                                uint32_t pc_high)
{
	struct arena_routines *routines = arena->routines;
	const void *gate = kind == STUB_SYSTEM_CALL ? &routines->system_call_gate : &routines->gate;

	for (size_t i = 0; i < MIN(routines->approach_count, (size_t)REMEMBERED_APPROACHES); i++) {
		const struct gate_approach *known = routines->approaches[i];

		if (known->pc_high == pc_high &&
		    (uintptr_t)known->end + (uintptr_t)known->to_gate == (uintptr_t)gate)
			return known;
	}
	struct gate_approach *made = area_take(&arena->areas[AREA_LITERALS], sizeof *made);
	struct emitter emitter = { .at = made->store };

	emit_operation(&emitter, false, OP_STORE_CONSTANT, 0, based_on(RSP, 12));
	emit_32(&emitter, pc_high);
	emit_through(&emitter, GROUP_JUMP, gate);
	return routines->approaches[routines->approach_count++ % REMEMBERED_APPROACHES] = made;
}

void emit_stub(struct arena *arena, struct stub *stub, enum stub_kind kind,
               enum entry_kind entry_kind, uintptr_t pc, const uint8_t *site)
{
	struct emitter emitter = { .at = (uint8_t *)stub };

	/* A call has pushed the copy's return address, which is of no further use. */
	emit_move_stack(&emitter, entry_kind == ENTRY_CALL ? 8 - RED_ZONE : -RED_ZONE);
	emit(&emitter, OP_PUSH_CONSTANT);
	emit_32(&emitter, (uint32_t)(pc + 1));
	emit_transfer(&emitter, OP_CALL, approach_for(arena, kind, (uint32_t)((pc + 1) >> 32)));
	emit_transfer(&emitter, OP_JUMP, site);
	invariant(emitter.at == &stub->kinds);
	stub->kinds = STUB_KINDS(kind, entry_kind);
}

uint8_t *emit_exit(struct emitter *emitter, unsigned opcode, enum stub_kind kind,
                   enum entry_kind entry_kind, uintptr_t pc)
{
	static const uint8_t nops[][3] = { { 0x90 }, { 0x66, 0x90 }, { 0x0F, 0x1F, 0x00 } };
	struct area *exits = &emitter->arena->areas[AREA_EXITS];
	struct stub *stub = (struct stub *)exits->next;
	size_t to_next_line = -(uintptr_t)(emitter->at + (opcode > UINT8_MAX ? 2 : 1)) % CACHE_LINE;

	/* A distance is changed by one store, which is atomic only within a cache line. */
	if (to_next_line && to_next_line < 4)
		emit_bytes(emitter, nops[to_next_line - 1], to_next_line);
	uint8_t *site = emit_transfer(emitter, opcode, stub);

	emit_stub(emitter->arena, stub, kind, entry_kind, pc, site);
	area_take(exits, sizeof *stub);
	return site;
}
