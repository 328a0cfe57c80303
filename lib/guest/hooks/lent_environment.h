/*
 * Puts our variables into `environ` for a while, if the program has taken them out. Other threads
 * may read or change it meanwhile, and what they change is kept.
 */
#pragma once

#include "shared/session/environment.h"

/* True if lent_environment_end() must follow. */
bool lent_environment_begin(const struct preload *preload);
void lent_environment_end(void);
