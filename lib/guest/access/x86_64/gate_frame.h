/* The gate on x86-64. It keeps the general registers and the flags, and leaves the rest alone. */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/gate.h"
#include "guest/access/x86_64/instruction.h"
#include "shared/system/cpu.h"

struct gate_frame {
	uintptr_t registers[MACHINE_REGISTERS]; /* that of rsp is unused */
	uintptr_t flags;
	const uint8_t *return_address; /* at first, to the end of the stub's code */
	uintptr_t pc_plus_one;         /* as an unwinder wants it */
	uint8_t red_zone[RED_ZONE];
};

enum {
	/* How far below the program's stack pointer it lies. */
	GATE_FRAME_PC_DEPTH = sizeof(struct gate_frame) - offsetof(struct gate_frame, pc_plus_one)
};

static inline uintptr_t gate_frame_pc(const struct gate_frame *frame)
{
	return frame->pc_plus_one - 1;
}

static inline uintptr_t gate_frame_register(const struct gate_frame *frame, uint8_t reg)
{
	return reg == NO_REGISTER ? 0 : frame->registers[reg];
}

/* For the unwinder: the instruction that the program is about to run. */
static inline struct instruction_site gate_frame_site(const struct gate_frame *frame)
{
	return (struct instruction_site){ .frame = { frame->pc_plus_one, (uintptr_t)(frame + 1),
		                                     frame->registers[RBP] } };
}

enum stub_kind {
	STUB_EXIT,  /* a branch whose target had no copy yet */
	STUB_STALE, /* the original has changed since it was copied */
	STUB_MISS,  /* the lookup table does not have the target */
	STUB_TEST,  /* an access may be stray */
	/* Likewise, by its first or its last byte, but the test has no rare half yet. */
	STUB_NEW_TEST_OF_FIRST,
	STUB_NEW_TEST_OF_LAST,
	STUB_STACK_LOAD, /* generated code is about to set rsp */
	STUB_SYSTEM_CALL
};

/*
 * A way out of a fragment, into the gate. A big program has a million, so they are short:
 *
 *     lea rsp, [rsp - 128];  push LOW_HALF_OF_PC_PLUS_ONE;  call approach;  jmp site
 *
 * The site is where the branch holds its distance, or else where the fragment goes on. Only a test
 * returns through that jump, which the processor can then predict.
 */
struct stub {
	uint8_t skip_red_zone[5];
	uint8_t push;
	uint32_t pc_low;
	uint8_t call;
	int32_t to_approach;
	uint8_t jump;
	int32_t to_site;
	uint8_t kinds; /* its own, and the entry kind of its branch */
} __attribute__((packed));

#define STUB_KINDS(kind, entry_kind) ((uint8_t)((kind) << 4 | (entry_kind)))

/* What the stubs of nearby code share:  mov dword [rsp + 12], HIGH_HALF;  jmp [gate]  */
struct gate_approach {
	uint8_t store[4];
	uint32_t pc_high;
	uint8_t jump[2];
	int32_t to_gate;
	uint8_t end[2];
} __attribute__((packed));

/* The rare half of a test. Its comparison ends where the stub begins. */
struct test_stub {
	struct access access;
	bool keeps_flags; /* it is entered with rcx saved, and the red zone skipped */
	uint8_t comparison[30];
	struct stub stub;
};

static_assert(sizeof(struct test_stub) == CACHE_LINE, "it is found by rounding an address down");

enum {
	LONG_TEST_EXIT_BYTES = 13 /* before a stub, to restore rcx and rsp */
};

static inline enum stub_kind stub_kind(const struct stub *stub)
{
	return stub->kinds >> 4;
}

static inline enum entry_kind stub_entry_kind(const struct stub *stub)
{
	return stub->kinds & 15;
}

static inline uint8_t *stub_site(const struct stub *stub)
{
	return (uint8_t *)&stub->kinds + stub->to_site;
}

/* Of the original instruction at which the program is to go on. */
static inline uintptr_t stub_pc(const struct stub *stub)
{
	const struct gate_approach *approach = (const void *)(&stub->jump + stub->to_approach);

	return ((uintptr_t)approach->pc_high << 32 | stub->pc_low) - 1;
}

static inline const struct stub *stub_returning_to(const uint8_t *return_address)
{
	return (const struct stub *)(return_address - offsetof(struct stub, jump));
}

/*
 * Each system call is made by a routine of its own:  mov eax, NUMBER;  syscall.
 * Whoever stops the thread can then read the number from the code, as in libc.
 */
void gate_skip_system_call(void);
extern const uint8_t gate_system_calls[];

enum {
	GATE_SYSTEM_CALLS = 512,
	GATE_SYSTEM_CALL_BYTES = 16,
	GATE_SYSTEM_CALL_DONE = 7 /* the offset after the syscall instruction */
};

/* These read registers that the gate has left as the program had them. */
uint64_t gate_read_mask(unsigned number);
void gate_read_vector(unsigned number, bool is_512_bits, uint8_t bytes[64]);

/* What gate_entry.S calls. They may use only the general registers. */
void gate_dispatch(struct gate_frame *frame);
void gate_before_system_call(struct gate_frame *frame);
void gate_after_system_call(struct gate_frame *frame);
