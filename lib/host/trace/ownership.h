/* Which processes of a run are the user's, and which are helpers such as make and the shell. */
#pragma once

#include "host/trace/model.h"

/* That of the first process, for path_is_own(); or NULL. */
const char *catalog_working_folder(const struct trace_catalog *catalog);
/* By ID: whether it loaded the user's code, or is a fork of one that did. The caller frees it. */
bool *catalog_own_processes(const struct trace_catalog *catalog);
/* Whether a glob of --only or --skip matches its program's path or base name. */
bool process_is_named(const struct trace_process *process, const text_array *globs);
