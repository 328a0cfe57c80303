/* What the folder of each processor defines, beside the gate. */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/code_regions.h"
#include "guest/access/coverage.h"

#include <ucontext.h>

/* Once the code cache and the lock are there. Gives what is in the way, or else LOSS_COUNT. */
enum coverage_loss backend_start(struct session *session);

/* Copying and linking. These need the translator's lock. */

enum copy_outcome {
	COPY_MADE,
	/* It is an entry of the PLT that is about to be bound, by the code at `detour`. */
	COPY_POSTPONED,
	COPY_NO_MEMORY,
	COPY_WOULD_BE_NOTICED, /* the code reads a return address after the return */
	COPY_IMPOSSIBLE        /* of the very first instruction */
};

/* Copies the code at `pc`, for a branch of that kind, and adds it to the cache. */
enum copy_outcome copy_fragment(const struct code_region *region, uintptr_t pc,
                                enum entry_kind kind, uint8_t generation, uintptr_t *detour);

/*
 * Where a branch of that kind may go, given the copy of `pc`. Makes a landing, if need be. NULL
 * without memory.
 */
const uint8_t *exits_make_entry(uintptr_t pc, enum entry_kind kind, const uint8_t *code);
/* Sends the exit's branch straight to the entry from now on. False without memory. */
bool exits_connect(const struct fragment_exit *exit, const uint8_t *entry);
/* An arena's area of exits is an array of stubs. */
struct stub;
extern const size_t stub_bytes;
/* The original's address that the stub's branch may be connected to; else 0. */
uintptr_t exits_target(const struct stub *stub);
void exits_disconnect(const struct stub *stub);
/* Gives an address that is often searched for a quicker way to its entry, if there is one. */
void exits_favour(uintptr_t pc, enum entry_kind kind, const uint8_t *entry);
void exits_forget_favoured(struct range range);

/* A thread that a signal has met. These need no lock. */

/*
 * Changes the registers to those that the program would have had without the copy, at an
 * instruction of its original code. False, with nothing changed, if the thread was in native code.
 */
bool program_state_recover(mcontext_t *machine);
/* If the thread is in a test, moves it on to the instruction that the test is for. */
bool program_state_skip_test(mcontext_t *machine);
/* True if the thread has just come back from a system call of copied code, which it describes. */
bool program_state_finished_call(const ucontext_t *context, struct system_call *call);
bool program_state_is_single_stepping(const mcontext_t *machine);
/*
 * Where the context keeps the pc at which it is to go on natively: a word that neither the kernel
 * nor the program uses.
 */
uintptr_t *program_state_native_pc(ucontext_t *context);
