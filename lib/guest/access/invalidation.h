/* Forgets copies whose original has changed. Call with the translator's lock held. */
#pragma once

#include "shared/system/pages.h"

/* A thread that is in one of them leaves at its next exit. */
void invalidate_copies(struct range range);
void invalidate_all_copies(void);
