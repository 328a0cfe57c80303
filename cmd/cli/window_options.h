/* --since and --until. */
#pragma once

#include "cli/cli.h"
#include "host/analysis/window.h"

void add_window_options(struct cli_options *cli, struct time_window *window);
