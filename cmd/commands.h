/* Every subcommand, in the order of the help. Each is defined in the file of its name. */
#pragma once

#include "cli/cli.h"

extern const struct command record_command;
extern const struct command report_command;
extern const struct command replay_command;
extern const struct command check_command;
extern const struct command diff_command;
extern const struct command dump_command;
extern const struct command import_command;
extern const struct command sweep_command;
extern const struct command snapshot_command;
