#include "host/record/runtime_path.h"

#include "host/util/installed_path.h"
#include "host/util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* The loader splits its list at the first two, and expands the third. */
#define UNUSABLE_IN_PRELOAD " :$"

static bool is_own_link_to(const char *link, const char *target)
{
	char found[PATH_MAX] = "";
	struct stat info;

	return lstat(link, &info) == 0 && info.st_uid == geteuid() &&
	       readlink(link, found, sizeof found - 1) > 0 && strcmp(found, target) == 0;
}

/* The link stays, since a process that outlives us still passes its name on. */
static bool link_under_safe_name(char path[PATH_MAX], struct failure *failure)
{
	char *link = xasprintf(P_tmpdir "/heaptrace-%u-%08lx.so", geteuid(),
	                       crc32(0, (const Bytef *)path, (uInt)strlen(path)));
	bool linked = symlink(path, link) == 0 || (errno == EEXIST && is_own_link_to(link, path));

	if (linked)
		snprintf(path, PATH_MAX, "%s", link);
	else
		failure_set(failure,
		            "LD_PRELOAD cannot name %s, and the link %s cannot be made: %s", path,
		            link, strerror(errno));
	free(link);
	return linked;
}

bool runtime_path_find(char path[PATH_MAX], struct failure *failure)
{
	char *expected = installed_path("lib/heaptrace/libheaptrace-preload.so");
	bool found =
		realpath(expected, path) ||
		failure_set(failure, "cannot find the runtime %s: %s", expected, strerror(errno));

	free(expected);
	return found &&
	       (!strpbrk(path, UNUSABLE_IN_PRELOAD) || link_under_safe_name(path, failure));
}
