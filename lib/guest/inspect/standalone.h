/* The library in a process that is not being recorded. */
#pragma once

/* Sets `runtime.options`. A bad one ends the process. */
void alone_read_options(char *const environment[]);
/* Inside exit(), which then goes on. */
void alone_exit(void);
