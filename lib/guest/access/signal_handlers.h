/*
 * Signals in a process that runs from copies. The kernel enters a routine of ours in place of each
 * of the program's handlers. That shows the handler the registers that the original code would
 * have had, and runs its copy; at sigreturn the thread goes on in the copy of whatever they say.
 */
#pragma once

#include "shared/system/cpu.h"

#include <signal.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* Makes the call to rt_sigaction, with our routine for the handler. False if it has not. */
bool signal_handlers_set(struct system_call *call);
/* Does the same for the handlers that were set before accesses were checked. */
void signal_handlers_take_over(void);
/* That handler of the runtime's is left as it is, and must itself make the next two calls. */
void signal_handlers_exempt(signal_handler *handler);

/* False if the handler must just return: the signal is a test's fault, or will come again. */
bool signal_context_to_original(const siginfo_t *info, ucontext_t *context);
void signal_context_to_copy(ucontext_t *context);

/* Makes the last do nothing, for a thread that is about to die. */
void signal_context_keep_original(ucontext_t *context);
