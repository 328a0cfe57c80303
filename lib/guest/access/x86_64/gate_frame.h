/*
 * The gate leads from copied code into C and back, and keeps every general register and the flags.
 * Its routines are in gate_entry.S, with unwind tables that name the original instruction as their
 * caller. So a signal handler, a debugger or a scan sees an ordinary call from there.
 */
#pragma once

#include "guest/access/x86_64/instruction.h"
#include "shared/system/cpu.h"

#include <signal.h>

struct gate_frame {
	uintptr_t registers[MACHINE_REGISTERS]; /* that of rsp is unused */
	uintptr_t flags;
	const uint8_t *return_address; /* at first, to the end of the stub's code */
	uintptr_t pc_plus_one;         /* as an unwinder wants it */
	uint8_t red_zone[RED_ZONE];
};

static inline uintptr_t gate_frame_pc(const struct gate_frame *frame)
{
	return frame->pc_plus_one - 1;
}

/* For the unwinder: the instruction that the program is about to run. */
static inline struct call_site gate_frame_site(const struct gate_frame *frame)
{
	return (struct call_site){ frame->pc_plus_one, (uintptr_t)(frame + 1),
		                   frame->registers[RBP] };
}

enum stub_kind {
	STUB_EXIT,  /* a branch whose target had no copy yet */
	STUB_STALE, /* the original has changed since it was copied */
	STUB_MISS,  /* the lookup table does not have the target */
	STUB_TEST,  /* an access may be stray */
	STUB_SYSTEM_CALL
};

/* Offsets in a stub's code:   lea rsp, [rsp - 128];  push [pc_plus_one];  call [gate] */
enum {
	STUB_PUSH = 5,
	STUB_CALL = 11,
	STUB_CODE_BYTES = 17,
	LONG_TEST_EXIT_BYTES = 13 /* before it, to restore rcx and rsp */
};

/* A way out of a fragment, into the gate. */
struct stub {
	uint8_t code[STUB_CODE_BYTES];
	/*
	 * A jump to its site: where the branch holds its distance, or else where the fragment goes
	 * on. Only a test returns through it, which the processor can then predict.
	 */
	uint8_t jump;
	int32_t distance __attribute__((packed));
	uint8_t kind;
	uint8_t entry_kind; /* of the branch */
	uintptr_t pc_plus_one;
};

/* The rare half of a test. Its comparison ends where the stub begins. */
struct test_stub {
	struct access access;
	bool keeps_flags; /* it is entered with rcx saved, and the red zone skipped */
	uint8_t comparison[19];
	struct stub stub;
};

static_assert(offsetof(struct test_stub, stub) == 32 && sizeof(struct test_stub) == 64,
              "the comparison runs into the stub");

static inline uint8_t *stub_site(const struct stub *stub)
{
	return (uint8_t *)stub + offsetof(struct stub, kind) + stub->distance;
}

void gate_entry(void);

/*
 * A system call enters here, and is made by a routine of its own:  mov eax, NUMBER;  syscall.
 * Whoever stops the thread can then read the number from the code, as in libc.
 */
void gate_system_call_entry(void);
void gate_skip_system_call(void);
extern const uint8_t gate_system_calls[];

enum {
	GATE_SYSTEM_CALLS = 512,
	GATE_SYSTEM_CALL_BYTES = 16,
	GATE_SYSTEM_CALL_DONE = 7 /* the offset after the syscall instruction */
};

/* Calls the native function in r11, which returns to gate_native_return, and from there to a copy.
 */
void gate_call_native(void);
extern const uint8_t gate_native_return[];

/* Any arena's routine for a return; NULL until accesses are checked. */
extern const void *gate_return_routine;

/* The kernel's handler for the program's signals. It goes on to the copy of the program's. */
void gate_signal_entry(int number, siginfo_t *info, void *context);

/* Calls the function on the stack that ends at `top`, or on this one for NULL, and keeps the vector
 * registers. */
void gate_call_keeping_vectors(void (*function)(void *), void *argument, void *top);

/* These read registers that the gate has left as the program had them. */
uint64_t gate_read_mask(unsigned number);
void gate_read_vector(unsigned number, bool is_512_bits, uint8_t bytes[64]);

/* What gate_entry.S calls. The first three may use only the general registers. */
void gate_dispatch(struct gate_frame *frame);
void gate_before_system_call(struct gate_frame *frame);
void gate_after_system_call(struct gate_frame *frame);
/* Gives the program's handler, or NULL if the signal was not meant for it. */
void *gate_before_handler(int number, siginfo_t *info, void *context);
