/* Pages that are zero in the child of a fork. gVisor cannot do that, so there it is done by hand.
 */
#pragma once

#include <stddef.h>

/* Call with the slow lock held, or before there are threads. */
void fork_wipe_add(void *pages, size_t size);
/* Call in a child as soon as possible. */
void fork_wipe_in_child(void);
/* For code that may run in a child even before that. */
void fork_wipe_if_due(void);
