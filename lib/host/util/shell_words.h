/* Commands as a user can paste them. */
#pragma once

#include <stddef.h>

/*
 * One line of valid UTF-8 that a shell splits back into exactly these words. The caller frees it.
 */
char *shell_words(const char *const *words, size_t count);
