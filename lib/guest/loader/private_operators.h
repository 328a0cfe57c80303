/*
 * A module may have an operator new and delete of its own that it does not export, as when the C++
 * library is linked into it. We see only their calls of malloc and free.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether the module may hold the C++ library, to judge by its imports alone. */
bool private_operators_are_likely(const struct link_map *map);
/*
 * Whether the call of malloc, or of free, that returned to `pc` may have come from such an
 * operator. Call with the slow lock held.
 */
bool private_operators_may_have_called(uintptr_t pc, bool is_new);
