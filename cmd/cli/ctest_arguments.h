/* `ctest -T memcheck` calls its checker as it would Valgrind: --log-file=FILE OPTION... TEST. */
#pragma once

/* Those arguments as `check` takes them, for freeargv(); NULL if the first is no --log-file. */
char **ctest_arguments(char *const *arguments);
