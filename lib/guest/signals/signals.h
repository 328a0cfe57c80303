/*
 * Takes the signals that would end the process, and SIGSEGV for page guards. The program sees only
 * the actions that it set.
 */
#pragma once

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

void signals_start(void);
/* After the program has set an action: puts our handler back in front of it, if we need one. */
void signals_adopt(int number);
/* If `action` is ours, replaces it with the program's. */
void signals_unmask(int number, struct sigaction *action);
/* The signals that guards depend on, as bits. They must reach us, and never be blocked. */
uint64_t signals_needed(void);
