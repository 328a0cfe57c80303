/* A child of fork becomes a process of its own in the trace. */
#pragma once

void fork_start(void);
/* In a child whose fork ran no handlers: _Fork, or the bare system call. */
void fork_adopt_child(void);
