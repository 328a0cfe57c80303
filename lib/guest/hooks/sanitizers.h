/* A sanitizer with a heap of its own must be first in its process, and alone. */
#pragma once

/* If there is one, starts the program again without the runtime, before any of it has run. */
void sanitizers_restart_without_runtime(char **arguments, char **environment);
