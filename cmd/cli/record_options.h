/* The options of a recording, shared by record, check and sweep. */
#pragma once

#include "cli/cli.h"
#include "host/record/record.h"

/* Of a struct record_options. Not for a sweep, which reads every event. */
extern const struct option_spec size_limit_option_table[];

/* All of record's options but that and --output. Also makes heap errors appear on standard error.
 */
void add_record_options(struct cli_options *cli, struct record_options *options);
/* As cli_parse. Also exits if there is no program, or an option cannot be honoured. */
char **parse_recording(const struct command *command, struct cli_options *cli,
                       const struct record_options *options, int argc, char **argv);
/* Dies of SIGINT if the program did at Ctrl-C, as only that ends a shell's loop. */
void pass_on_interrupt(const struct record_outcome *outcome);
