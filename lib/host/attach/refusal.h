/* Why a process cannot be attached to, and what to do about it. */
#pragma once

#include "host/util/failure.h"

#include <sys/types.h>

/* Words the message, and returns false. */
bool refusal_set(pid_t pid, const char *reason, struct failure *failure);
/* False if /proc already tells that attaching would fail, or would harm the process. */
bool refusal_check_status(pid_t pid, bool ignores_seccomp, struct failure *failure);
/* For the errno of a failed ptrace. Returns false. */
bool refusal_explain_denial(pid_t pid, int error, struct failure *failure);
