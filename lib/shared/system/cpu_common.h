/* What all processors have in common. Include cpu.h. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum {
	SMALLEST_PAGE_BYTES = 4096,
	CACHE_LINE = 64,
	FRAME_RECORD_BYTES = 16, /* at a frame pointer: the caller's, and the return address */
	RETURN_SLOT = -8,        /* where that address lies, from the record's end */
	SYSTEM_CALL_ARGUMENTS = 6
};

/* A program may keep data of its own in the 16 top bits of a pointer, which no address uses. */
static inline uintptr_t cpu_without_tag(uintptr_t pointer)
{
	return pointer << 16 >> 16;
}

/* Where a call or a jump leads. The address is 0 if the code does not tell. */
struct branch {
	uintptr_t address;
	bool is_slot; /* it is that of a word that holds the target */
};

/* Enough of a thread's state to walk its stack. */
struct call_site {
	uintptr_t pc, sp, fp;
};

/* The same for an instruction that is no call, whose address is one below `frame.pc`. */
struct instruction_site {
	struct call_site frame;
	uintptr_t link; /* the link register, where the processor has one */
};

struct system_call {
	long number, result;
	uintptr_t arguments[SYSTEM_CALL_ARGUMENTS];
	uintptr_t sp, pc; /* as they are on return */
};

enum call_stage {
	CALL_NONE,
	CALL_TO_REPEAT, /* the kernel has stepped back, to make it again after the handler */
	CALL_RETURNED
};
