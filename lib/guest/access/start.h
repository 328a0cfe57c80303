/* Decides whether this process's accesses are checked, and starts that. */
#pragma once

/* As the runtime starts. The first process is checked, and any with code that is not the system's.
 */
void access_start_if_wanted(void);
/* Before dlopen, which may bring the user's code into a process that had none. */
void access_start_for_library(const char *path);

/* Copied code is to call this function of the runtime natively; see access_program_site(). */
void access_keep_native(const void *function);
