/* A server may keep its only pointer to a connection in an epoll set, which the kernel holds. */
#pragma once

#include "shared/system/pages.h"

/* Visits the user's data of every descriptor in every epoll set of the process. */
void epoll_roots_visit(void (*visit)(struct range range, void *context), void *context);
