/*
 * The gate leads from copied code into C and back, and keeps all of the program's registers. Each
 * processor has its own, in gate_entry.S, with unwind tables that name the original instruction as
 * their caller. So a signal handler, a debugger or a scan sees an ordinary call from there.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

/* Where a stub enters, before its instruction has run. The second, for a system call, may be
 * the same. */
void gate_entry(void);
void gate_system_call_entry(void);

/*
 * Calls a native function for copied code, in a frame of two words whose second is the return
 * address. The function returns to gate_native_return, and from there to a copy.
 */
void gate_call_native(void);
extern const uint8_t gate_native_return[];

/* Any arena's routine that finds the copy of a return address; NULL until accesses are checked. */
extern const void *gate_return_routine;

/* The kernel's handler for the program's signals. It goes on to the copy of the program's. */
void gate_signal_entry(int number, siginfo_t *info, void *context);
/* What that calls. Gives the program's handler, or NULL if the signal was not meant for it. */
void *gate_before_handler(int number, siginfo_t *info, void *context);

/*
 * Calls the function on the stack that ends at `top`, or on this one for NULL. The function may use
 * the vector registers, although it has been reached through the gate.
 */
void gate_call_keeping_vectors(void (*function)(void *), void *argument, void *top);
