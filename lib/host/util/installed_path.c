#include "host/util/installed_path.h"

#include "host/util/memory.h"

#include <libgen.h>

char *installed_path(const char *name)
{
	char *executable = lrealpath("/proc/self/exe");
	char *path = concat(dirname(executable), "/../", name, NULL);

	free(executable);
	return path;
}
