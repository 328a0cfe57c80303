/* --since and --until. */
#pragma once

#include "cli/cli.h"
#include "host/analysis/window.h"

void add_window_options(struct cli_options *cli, struct time_window *window);
/* "500ms", "10s", "2m" or "1.5h". */
bool parse_time(const char *value, uint32_t *milliseconds);
