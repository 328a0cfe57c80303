/* --since and --until. */
#pragma once

#include "analysis/window.h"
#include "cli.h"

struct cli_group window_option_group(struct time_window *window);
