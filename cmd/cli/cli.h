/* What all subcommands share: options, help, messages and exit statuses. */
#pragma once

#include "shared/base/compiler.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	EXIT_PASS = 0,
	EXIT_FAIL = 1,
	EXIT_USAGE = 2,
	EXIT_INCOMPLETE = 3
};

struct cli_option {
	const char *name;  /* NULL ends a list */
	char letter;       /* or 0 */
	const char *value; /* its name in the help, or NULL if the option takes none */
	const char *help;
};

/* Options that belong together, so that several commands can take them. */
struct cli_group {
	const struct cli_option *options;
	/* Returns NULL, or what was expected instead of the value. */
	const char *(*set)(void *settings, const char *name, const char *value);
	void *settings;
};

struct command {
	const char *name;
	const char *summary;
	const char *usage;    /* what follows "heaptrace NAME" */
	const char *examples; /* indented lines */
	bool runs_program;    /* its options end at the first operand */
	int usage_status;     /* for wrong usage; 0 means EXIT_USAGE */
	int (*run)(const struct command *command, int argc, char **argv);
};

/*
 * Applies the options and returns the operands, ended by NULL. Exits after --help, and after one
 * line on wrong usage. Of two options with one name or letter, the earlier group's counts.
 */
char **cli_parse(const struct command *command, const struct cli_group *groups, size_t group_count,
                 int argc, char **argv);

/* If set, cli_parse shows it the options instead, and exits. */
extern void (*cli_inspect)(const struct command *command, const struct cli_group *groups,
                           size_t group_count);

/* One line on standard error, after "heaptrace: ", safe for a terminal. */
PRINTF_LIKE(1) void cli_message(const char *format, ...);
/* Such a line with a pointer to --help; then exits. */
PRINTF_LIKE(2)
_Noreturn void cli_usage_error(const struct command *command, const char *format, ...);
