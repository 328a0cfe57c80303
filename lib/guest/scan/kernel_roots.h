/* Pointers that the kernel holds for the program, such as a server's in its epoll set. */
#pragma once

#include "shared/system/pages.h"

/*
 * Visits the user's data of every descriptor in every epoll set, and of every timer. False if the
 * descriptors cannot be listed.
 */
bool kernel_roots_visit(void (*visit)(struct range range, void *context), void *context);
