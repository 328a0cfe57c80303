/* Encodes the x86-64 instructions that copies are made of. */
#pragma once

#include "guest/access/fragment_writer.h"
#include "guest/access/x86_64/gate_frame.h"
#include "guest/access/x86_64/states.h"

enum {
	REMEMBERED_APPROACHES = 8
};

/* What the code of an arena shares. It lies in that arena, within reach. */
struct arena_routines {
	const void *gate, *system_call_gate, *call_native;
	const uint8_t *for_return, *for_return_with_flags, *after_return_table;
	const uint8_t *for_jump;
	/* They search the wide lookup table, and branches try the direct tables first. */
	bool are_wide;
	const struct gate_approach *approaches[REMEMBERED_APPROACHES];
	size_t approach_count;
};

/* Opcodes that take a register and a memory operand. Above 0xFF, the high byte comes first. */
enum {
	OP_ADD_TO_MEMORY = 0x01,
	OP_XOR = 0x33,
	OP_PUSH_CONSTANT = 0x68,
	OP_STORE = 0x89,
	OP_LOAD = 0x8B,
	OP_LEA = 0x8D,
	OP_LOAD_BYTE = 0x0FB6,
	OP_LOAD_WORD = 0x0FB7,
	OP_STORE_CONSTANT = 0xC7,
	OP_CALL = 0xE8,
	OP_JUMP = 0xE9,
	OP_BRANCH = 0x0F80,
	OP_BEGIN_TRANSACTION = 0xC7F8,
	CONDITION_ABOVE_OR_EQUAL = 3,
	CONDITION_NOT_EQUAL = 5
};

/* What follows 0xFF, in the place of a register. */
enum {
	GROUP_CALL = 2,
	GROUP_JUMP = 4,
	GROUP_PUSH = 6
};

enum {
	RM_RELATIVE_TO_RIP = 5
};

#define emit(emitter, ...)                                                                         \
	emit_bytes(emitter, (const uint8_t[]){ __VA_ARGS__ },                                      \
	           sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* jrcxz, forwards. It is the one branch that needs no flags. */
static inline uint8_t *emit_if_rcx_is_zero(struct emitter *emitter)
{
	emit(emitter, 0xE3, 0);
	return emitter->at;
}

/* Makes the short branch that ends at `after_branch` lead here. */
static inline void land_here(const struct emitter *emitter, uint8_t *after_branch)
{
	after_branch[-1] = (uint8_t)(emitter->at - after_branch);
}

static inline struct address based_on(enum machine_register base, int32_t displacement)
{
	return (struct address){ displacement, base, NO_REGISTER, 0, 0 };
}

static inline bool is_within_reach(const void *from, uintptr_t target)
{
	const intptr_t margin = 64;
	intptr_t distance = (intptr_t)(target - (uintptr_t)from);

	return distance > INT32_MIN + margin && distance < INT32_MAX - margin;
}

void emit_operation(struct emitter *emitter, bool is_64_bits, unsigned opcode, unsigned reg,
                    struct address address);
void emit_save(struct emitter *emitter, enum machine_register reg, int32_t offset);
void emit_restore(struct emitter *emitter, enum machine_register reg, int32_t offset);
/* Leaves the flags alone. */
void emit_move_stack(struct emitter *emitter, int32_t bytes);
void emit_constant(struct emitter *emitter, enum machine_register reg, uint64_t value);
/* A call, jump or push through a word in the arena. */
void emit_through(struct emitter *emitter, unsigned group, const void *word);
const void *emit_literal(struct emitter *emitter, uintptr_t value);

/* A call, jump or branch. Gives where its distance lies, so that another target can be set. */
uint8_t *emit_transfer(struct emitter *emitter, unsigned opcode, const void *target);
/* Other threads may be running the instruction. */
void transfer_set_target(uint8_t *site, const void *target);

/* Fills in a stub for the original instruction at `pc`. */
void emit_stub(struct arena *arena, struct stub *stub, enum stub_kind kind,
               enum entry_kind entry_kind, uintptr_t pc, const uint8_t *site);
/* A transfer to a new stub, which will link it to the copy of `pc`. Gives its site. */
uint8_t *emit_exit(struct emitter *emitter, unsigned opcode, enum stub_kind kind,
                   enum entry_kind entry_kind, uintptr_t pc);
