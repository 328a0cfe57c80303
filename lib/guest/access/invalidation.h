/* Forgets copies whose original has changed. Call with the translator's lock held. */
#pragma once

#include "guest/access/code_cache.h"

/* Call before the exit is connected. */
void invalidation_note_connection(const struct fragment_exit *exit);
/* Undoes all that leads to the code in the range without the lookup table. */
void invalidate_connections(struct range range);

/* A thread that is in one of them leaves at its next exit. */
void invalidate_copies(struct range range);
void invalidate_all_copies(void);
