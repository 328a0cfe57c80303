/* Tells the recorder what a test suite does. Each call does nothing without a recorder. */
#pragma once

#include "shared/session/test_framework.h"

#include <signal.h>
#include <stdbool.h>

/* A test case begins. NULL or "" ends it. */
void suite_log_test(enum test_framework framework, const char *name);
/* The process is about to send itself this signal. */
void suite_log_own_signal(int number);
/* The process is dying of this signal, which may be its own doing or another's. */
void suite_log_fatal_signal(const siginfo_t *info, bool is_crash);
void suite_log_reaped(int pid, int number);
