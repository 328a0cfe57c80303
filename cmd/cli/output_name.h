/* Output names that differ from job to job. */
#pragma once

#include "cli/cli.h"

/*
 * Replaces %p (this process's ID), %h (the host's name), %q{VAR} (a variable) and %%. The caller
 * frees the result. Exits with a usage error for another escape, or an unset variable.
 */
char *expand_output_name(const struct command *command, const char *pattern);
