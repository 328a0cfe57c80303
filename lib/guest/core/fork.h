/* A child of fork becomes a process of its own in the trace. */
#pragma once

void fork_start(void);
