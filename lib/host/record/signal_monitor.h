/*
 * Nothing in a signal says whether it was sent to us or to our whole process group. The monitor is
 * an idle process in that group, which gets only the second kind.
 */
#pragma once

#include <stdbool.h>

/*
 * Call with all signals blocked, and before any thread starts. If the monitor cannot start, every
 * signal counts as not seen.
 */
void signal_monitor_start(void);
/* Whether the signal has reached it since the last question. Safe in a handler. */
bool signal_monitor_has_seen(int number);
void signal_monitor_stop(void);
