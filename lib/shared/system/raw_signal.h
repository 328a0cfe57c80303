/* Borrows a signal for a while, behind the back of libc and of the runtime's own sigaction. */
#pragma once

#include "shared/system/kernel.h"

struct raw_action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

/* A NULL handler is the default action. Returns the earlier action. */
struct raw_action raw_signal_take(int number, void (*handler)(int, siginfo_t *, void *), int flags,
                                  uint64_t mask);
void raw_signal_restore(int number, const struct raw_action *earlier);

/* Whether the action was set by raw_signal_take(). */
bool raw_signal_is_ours(const struct raw_action *action);
