#pragma once

/* A file that was installed with this executable, by its path under the prefix. The caller frees
 * it. */
char *installed_path(const char *name);
