/* Whether a stopped thread can be made to call dlopen and malloc where it stands. */
#pragma once

#include "host/attach/target.h"
#include "host/attach/thread_state.h"

bool is_at_safe_point(struct target *target, const struct thread_state *state);
