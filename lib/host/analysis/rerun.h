#pragma once

#include "host/trace/model.h"

/*
 * The shell command that checks that one test again, for the caller to free. NULL if there is no
 * test, or its framework has no filter.
 */
char *rerun_command(const struct trace_process *process, const struct trace_test *test);
