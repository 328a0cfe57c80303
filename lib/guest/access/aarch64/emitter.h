/* Encodes the A64 instructions that copies are made of. None of them changes the flags. */
#pragma once

#include "guest/access/aarch64/gate_frame.h"
#include "guest/access/aarch64/states.h"
#include "guest/access/fragment_writer.h"

/* What the code of an arena shares. It lies in that arena, within reach. */
struct arena_routines {
	/* Each is called with a spill, x30 saved in it, and the pc plus one in x17. */
	const uint8_t *to_gate[GATE_PURPOSES];
	/* Is jumped to with a spill, and the original's address in x16. */
	const uint8_t *lookup;
};

/* These take a target, a base or first operand, and a second operand, as OPERATION() puts them. */
#define OP_ADD 0x8B000000U
#define OP_ADD_EXTENDED 0x8B200000U
#define OP_OR 0xAA000000U
#define OP_EXCLUSIVE_OR 0xCA000000U
/* These take a constant of 12 bits in place of the last, which for a load counts its own size. */
#define OP_ADD_CONSTANT 0x91000000U
#define OP_SUBTRACT_CONSTANT 0xD1000000U
#define OP_LOAD_8 0x39400000U
#define OP_LOAD_32 0xB9400000U
#define OP_LOAD_64 0xF9400000U
#define OP_STORE_64 0xF9000000U
/* These take neither. */
#define OP_LOAD_ACQUIRE_64 0xC8DFFC00U
#define OP_KEEP_LOW_16 0x53003C00U
/* These take only the base. */
#define OP_JUMP_TO 0xD61F0000U
#define OP_RETURN_TO 0xD65F0000U
/* These take a register, and a distance from land_at(). */
#define OP_IF_ZERO 0xB4000000U
#define OP_IF_NOT_ZERO 0xB5000000U

#define OP_JUMP 0x14000000U
#define OP_CALL 0x94000000U

#define OPERATION(op, target, first, second)                                                       \
	((op) | (uint32_t)(second) << 16 | (first) << 5 | (target))
#define WITH_CONSTANT(op, target, base, value)                                                     \
	((op) | (uint32_t)(value) << 10 | (base) << 5 | (target))

/* The copies do not depend on where their originals lie, so all share their arenas. NULL as there.
 */
struct arena *emitter_arena(void);
/* As emitter_end(), once every core can fetch the new instructions. */
struct fragment *emitter_finish(struct emitter *emitter);

void emit_constant(struct emitter *emitter, unsigned target, uint64_t value);
/* Each begins a position, in the given state and with the spill as it then is. */
void emit_push(struct emitter *emitter, unsigned state);
void emit_pop(struct emitter *emitter, unsigned state);
void emit_spill_x14_x15(struct emitter *emitter, unsigned state);
void emit_restore_x14_x15(struct emitter *emitter, unsigned state);

/* Gives its site, for land_at(). */
uint8_t *emit_branch_forwards(struct emitter *emitter, uint32_t word);
void land_at(uint8_t *site, const uint8_t *target);
void emit_transfer(struct emitter *emitter, uint32_t op, const void *target);
bool is_within_reach(const void *site, const void *target);
/* Of a jump that other threads may be running. */
void transfer_set_target(uint8_t *site, const void *target);

/* Follows a push. The pc plus one must be in x17 already. */
void emit_gate_call(struct emitter *emitter, enum gate_purpose purpose);
/* The same, for the original instruction at `pc`. */
void emit_gate_call_for(struct emitter *emitter, enum gate_purpose purpose, uintptr_t pc);
/* A jump to a new stub, which will link it to the copy of `pc`, unless `entry` is that already. */
void emit_exit(struct emitter *emitter, enum gate_purpose purpose, uintptr_t pc,
               const uint8_t *entry);
