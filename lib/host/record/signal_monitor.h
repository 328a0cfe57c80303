/*
 * Nothing in a signal says whether it was sent to us or to our whole process group. The witness is
 * an idle process in that group, which gets only the second kind.
 */
#pragma once

#include <stdbool.h>

/* Call with all signals blocked, and before any thread starts. Without one, it has seen nothing. */
void witness_start(void);
/* Whether the signal has reached it since the last question. Safe in a handler. */
bool witness_has_seen(int number);
void witness_stop(void);
