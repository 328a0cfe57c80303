/*
 * Takes the signals that would end the process, and SIGSEGV for page guards. The program sees only
 * the actions that it set.
 */
#pragma once

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

extern THREAD_LOCAL int postponed_signal;

void signals_start(int (*real_sigaction)(int, const struct sigaction *, struct sigaction *));
/* After the program has set an action: stands in front of it again, if we need to. */
void signals_adopt(int number);
/* If `action` is ours, replaces it with the program's. */
void signals_unmask(int number, struct sigaction *action);
/* The signals that guards depend on, as bits. They must reach us, and never be blocked. */
uint64_t signals_needed(void);
void signals_raise(int number);

static ALWAYS_INLINE void signals_deliver_postponed(void)
{
	int number = postponed_signal;

	if (unlikely(number)) {
		postponed_signal = 0;
		signals_raise(number);
	}
}
