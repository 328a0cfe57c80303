/*
 * A shim is a library whose malloc counts or refuses calls, and passes the rest on. The debug heap
 * takes the place of the allocator behind it, and the program goes on calling the shim.
 */
#pragma once

/* In debug mode, before `next_allocator` is used. */
void shims_find(void);
/* After the last look-up of our own malloc by name, which then gives the shim's. */
void shims_put_in_front(void);
