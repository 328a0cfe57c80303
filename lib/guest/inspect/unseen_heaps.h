/* Finds allocators in the process whose calls never reach us. */
#pragma once

/* Why the process's heap, or some of it, was not seen; or NULL. Call with the slow lock held. */
const char *unseen_heaps_find(void);
