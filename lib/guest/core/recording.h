#pragma once

#include "shared/session/session.h"

/*
 * Maps the session that SESSION_VARIABLE's value names, and keeps no descriptor. NULL if it cannot.
 */
struct session *attach_session(const char *value);
