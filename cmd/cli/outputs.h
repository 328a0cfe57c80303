/* Which formats a command prints, and where: --json, --format and -o. */
#pragma once

#include "cli/gate_options.h"
#include "host/report/formats.h"

struct output {
	report_writer *write; /* NULL until a format is named */
	char *path;           /* NULL for the command's own stream, "-" for standard output */
};

/* Starts zeroed. */
struct outputs {
	ARRAY(struct output) list;
	struct report_style style;
	bool weight_was_named;
};

/* Each -o goes with the format next to it. */
void add_output_options(struct cli_options *cli, struct outputs *outputs);

/*
 * After parsing: makes text the default, expands the names, and asks the gate's analysis for a
 * profile if one is to be printed. Exits with a usage error for an output that cannot be written,
 * or is a trace, one of the gate's files or one of `inputs` (which NULL ends).
 */
void outputs_prepare(struct outputs *outputs, const struct command *command,
                     struct gate_options *gate, char *const inputs[]);
/* Prints a judged result, to `stream` where no file was named. False after a message. */
bool outputs_write(const struct outputs *outputs, const struct result *result, FILE *stream);
bool outputs_show_holders(const struct outputs *outputs);
void outputs_free(struct outputs *outputs);

/* On a terminal, unless NO_COLOR is set. */
bool wants_colour(FILE *stream);
