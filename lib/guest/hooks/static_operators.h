/*
 * With -static-libstdc++ the executable calls its own copy of the library's operators, which look
 * to us like malloc and free. Where code is copied, the copy can call ours instead.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Before the executable has run. It does nothing, and is false, if the program replaces any. */
bool static_operators_take_over(const char *const names[], size_t count);
/* After that, what a failing new needs of that copy of the library. Else NULL. */
void *static_operators_find(const char *name);
