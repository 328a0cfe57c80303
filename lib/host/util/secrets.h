/* Masks passwords, tokens and keys in command lines, as traces and reports get published. */
#pragma once

#include "host/util/memory.h"

#include <stdbool.h>

/* Stands for the arguments of a helper process, which are not kept. */
#define OMITTED_ARGUMENTS "..."

/* The values to mask wherever they stand. Zeroed, it has none. */
struct secrets {
	ARRAY(char *) values;
};

/* Copies the value, unless it is too plain to be told from ordinary words. */
void secrets_add(struct secrets *secrets, const char *value);
/* Adds the values of our own variables that are named like secrets. */
void secrets_add_environment(struct secrets *secrets);
void secrets_free(struct secrets *secrets);

/* A masked copy of a program's name and its arguments, for freeargv(). */
char **secrets_mask_command(const struct secrets *secrets, const char *const *words, size_t count);
/* The same for a command that is quoted for a shell, or a sentence that holds one. */
char *secrets_mask_line(const struct secrets *secrets, const char *line);
