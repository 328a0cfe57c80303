/* What all subcommands share: options, help, messages and exit statuses. */
#pragma once

#include "shared/base/compiler.h"
#include "shared/base/option_table.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	EXIT_PASS = 0,
	EXIT_FAIL = 1,
	EXIT_USAGE = 2,
	EXIT_INCOMPLETE = 3
};

enum {
	CLI_MAX_OPTIONS = 64
};

/* A row of some table, with the settings that it changes. */
struct cli_option {
	const struct option_spec *spec;
	void *settings;
	char **echo;
	const char *given; /* its last value on the command line, or NULL */
};

/* All of one command's options, in the order of its help. Starts zeroed. */
struct cli_options {
	struct cli_option items[CLI_MAX_OPTIONS];
	size_t count;
	/* If set, each use of an option added from then on is appended to this text, quoted. */
	char **echo;
};

struct command {
	const char *name;
	const char *summary;
	const char *usage;    /* what follows "heaptrace NAME" */
	const char *examples; /* indented lines */
	bool runs_program;    /* its options end at the first operand */
	bool takes_pid;       /* as its operand, where others take files */
	int usage_status;     /* for wrong usage; 0 means EXIT_USAGE */
	int (*run)(const struct command *command, int argc, char **argv);
};

/* Adds a table's rows. A name that the command has already keeps its first meaning. */
void cli_add(struct cli_options *options, const struct option_spec *table, void *settings);
/*
 * Adds --help, applies the options and returns the operands, ended by NULL. Exits after --help,
 * and after one line on wrong usage.
 */
char **cli_parse(const struct command *command, struct cli_options *options, int argc, char **argv);

/* The last value that the parsed command line gave to this option, or NULL. */
const char *cli_value_of(const struct cli_options *options, const char *name);

/* For completion: if set, cli_parse passes it the command's options instead, and exits. */
extern void (*cli_inspect)(const struct command *command, const struct cli_options *options);

/* The option's line of help, for the caller to free. */
char *cli_help_of(const struct option_spec *option);

/* Setters for a bool, a const char *, and a double above 0. */
option_setter cli_set_flag, cli_set_text, cli_set_seconds;
/* The row of --keep-secrets, for the bool at that offset. */
#define KEEP_SECRETS_OPTION(flag_offset)                                                           \
	{                                                                                          \
		"keep-secrets", NULL, "mask nothing in command lines and damaged bytes",           \
			.set = cli_set_flag, .offset = (flag_offset)                               \
	}
/* "a, b or c", for a setter to return. Valid until the next call. */
const char *cli_expect_choice(const char *(*choice)(size_t index));
/* The modes that --mode can name: "debug" and "release". */
const char *cli_mode_choice(size_t index);
/* The setter for those, into an enum heap_mode. */
option_setter cli_set_mode;

/* One line on standard error, after "heaptrace: ", safe for a terminal. */
PRINTF_LIKE(1) void cli_message(const char *format, ...);
/* Such a line with a pointer to --help; then exits. */
PRINTF_LIKE(2)
_Noreturn void cli_usage_error(const struct command *command, const char *format, ...);
