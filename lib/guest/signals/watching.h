/* --watch: lets each write to the watched block's pages happen alone, and sees what it did. */
#pragma once

#include "shared/system/kernel.h"

#define WATCHING_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

void watching_start(void);
/* For the handler of those signals. True if the signal was ours, and the handler should return. */
bool watching_takes(const siginfo_t *info, ucontext_t *context);
