/* The library in a process that is not being recorded. */
#pragma once

/* Sets `runtime.options`. A bad one ends the process. */
void standalone_read_options(char *const environment[]);
/* Inside exit(), which then goes on. */
void standalone_exit(void);
