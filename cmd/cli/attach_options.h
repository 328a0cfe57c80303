/* The options of `heaptrace record` for a process that is already running. */
#pragma once

#include "cli/cli.h"
#include "host/record/options.h"

void add_attach_options(struct cli_options *cli, struct record_options *options);
/* After parsing: exits on options that do not go together, and chooses release mode. */
void settle_attach_options(const struct command *command, const struct cli_options *cli,
                           struct record_options *options, char *const program[]);
