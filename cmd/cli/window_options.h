/* --since and --until. */
#pragma once

#include "cli/cli.h"
#include "host/analysis/window.h"

struct cli_group window_option_group(struct time_window *window);
