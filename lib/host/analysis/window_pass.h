/* Follows a window through the events of one trace. */
#pragma once

#include "host/analysis/pass.h"

struct window_pass *window_pass_new(struct trace_pass *trace);
/* Adds what it found to the window, and frees the pass. */
void window_pass_close(struct window_pass *pass);

/* For each process in turn. `blocks` are the live ones after the batch, or at the end. */
void window_pass_begin(struct window_pass *pass, const struct process_pass *process);
void window_pass_take(struct window_pass *pass, const struct trace_batch *batch,
                      const struct block_table *blocks);
void window_pass_end(struct window_pass *pass, const struct block_table *blocks);

/* Whether a block that is live at the end of the current process was allocated in the window. */
bool window_pass_holds(const struct window_pass *pass, const struct trace_block *block);
