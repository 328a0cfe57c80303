/* Groups the blocks that a process left behind by their stacks, and applies suppressions. */
#pragma once

#include "host/analysis/pass.h"

/* Makes findings of the blocks that are live at the end: the lost, and the rest if asked. */
void add_leaks(struct process_pass *pass, const struct block_table *blocks, bool with_unfreed);
