/* Tells from the name of an option or a variable that its value is a secret. Allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* "--password", "API_KEY" and "authToken", but not "--keyboard" or "MAX_TOKENS". Not ended. */
bool name_is_secret(const char *name, size_t length);
/* The value in "NAME=value" if the name is such, else NULL. */
const char *secret_in_variable(const char *variable);
