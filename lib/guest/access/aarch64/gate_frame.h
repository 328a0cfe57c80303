/*
 * The gate on AArch64. No register is free in copied code, so a sequence that needs some first
 * pushes a spill. The gate is called with one pushed, and returns with it still there.
 */
#pragma once

#include "guest/access/aarch64/decoder.h"
#include "guest/access/gate.h"
#include "shared/system/cpu.h"

#include <assert.h>

/* Compilers use these last, so what they leave on the stack is seldom a pointer. */
enum {
	X14 = 14,
	X15,
	X16,
	X17,
	X30 = 30
};

struct spill {
	uintptr_t x16, x17;
	union {
		struct {
			uintptr_t x14, x15;
		};
		/* For the gate. The pc is as an unwinder wants it. */
		struct {
			uintptr_t x30, pc_plus_one;
		};
	};
};

struct gate_frame {
	/* That of x16 is an argument, and the program's own is in the spill. */
	uintptr_t registers[X30];
	const uint32_t *return_address;
	uintptr_t flags, float_status;
	/* 32 vectors, and with SVE the predicates after them, as in the kernel's signal frame. */
	const uint8_t *vectors;
	struct spill spill;
};

static_assert(offsetof(struct gate_frame, spill) == 272, "gate_entry.S has the same numbers");

/* The program's value of a register that is no base. */
static inline uintptr_t gate_frame_register(const struct gate_frame *frame, unsigned number)
{
	if (number == X16 || number == X17)
		return number == X16 ? frame->spill.x16 : frame->spill.x17;
	if (number >= X30)
		return number == X30 ? frame->spill.x30 : 0;
	return frame->registers[number];
}

/* For the unwinder: the instruction that the program is about to run. */
static inline struct instruction_site gate_frame_site(const struct gate_frame *frame)
{
	return (struct instruction_site){ { frame->spill.pc_plus_one, (uintptr_t)(frame + 1),
		                            frame->registers[REGISTER_FP] },
		                          frame->spill.x30 };
}

/* Each has an entry in gate_entries, which calls its function below. */
enum gate_purpose {
	GATE_EXIT,  /* a branch whose target had no copy yet */
	GATE_STALE, /* the original has changed since it was copied */
	GATE_MISS,  /* the lookup table does not have the target */
	GATE_TEST,  /* an access may be stray; the argument is its instruction */
	GATE_BEFORE_SYSTEM_CALL,
	GATE_AFTER_SYSTEM_CALL, /* the argument is the call's first */
	GATE_PURPOSES
};

extern const void *const gate_entries[GATE_PURPOSES];
extern bool gate_keeps_sve;

void gate_exit(struct gate_frame *frame);
void gate_stale(struct gate_frame *frame);
void gate_miss(struct gate_frame *frame);
void gate_test(struct gate_frame *frame);
void gate_before_system_call(struct gate_frame *frame);
void gate_after_system_call(struct gate_frame *frame);

/* In bytes. Only where there is SVE. */
size_t gate_vector_length(void);

/* A system call's gate returns to three branches, in the order of enum system_call_plan. */
enum {
	SYSTEM_CALL_PLANS = 3
};

/*
 * Where a branch leads until it is linked:
 *
 *     push a spill;  save x30;  ldr x17, pc_plus_one;  bl gate;  pop the spill;  b the branch
 */
struct stub {
	uint32_t push, to_gate[3], pop, back;
	uintptr_t pc_plus_one;
};

static inline uint32_t *stub_site(const struct stub *stub)
{
	return (uint32_t *)decode_target(stub->back, (uintptr_t)&stub->back);
}
