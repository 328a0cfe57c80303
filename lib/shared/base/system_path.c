#include "shared/base/system_path.h"

#include "shared/base/compiler.h"

#include <string.h>

static bool has_prefix(const char *path, const char *prefix)
{
	return strncmp(path, prefix, strlen(prefix)) == 0;
}

static bool name_has_prefix(const char *path, const char *prefix)
{
	const char *slash = strrchr(path, '/');

	return has_prefix(slash ? slash + 1 : path, prefix);
}

bool path_is_system(const char *path)
{
	static const char *const folders[] = { "/bin/",   "/sbin/",   "/lib/", "/lib32/",
		                               "/lib64/", "/libx32/", "/usr/" };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (has_prefix(path, folders[i]))
			return !has_prefix(path, "/usr/local/") && !has_prefix(path, "/usr/src/");
	return false;
}

/* One that many packages install into, as opposed to /usr/app or /usr/share/app. */
static bool is_system_folder(const char *folder)
{
	static const char *const folders[] = { "",         "/",        "/bin",   "/sbin",
		                               "/lib",     "/lib32",   "/lib64", "/libx32",
		                               "/libexec", "/include", "/share", "/games" };
	const char *rest = folder + (has_prefix(folder, "/usr") ? strlen("/usr") : 0);

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (strcmp(rest, folders[i]) == 0)
			return true;
	return has_prefix(rest, "/lib/") && strstr(rest, "-linux-gnu");
}

bool path_is_own(const char *path, const char *working_folder)
{
	return !path_is_system(path) ||
	       (working_folder && has_prefix(path, working_folder) &&
	        path[strlen(working_folder)] == '/' && !is_system_folder(working_folder));
}

bool path_is_system_source(const char *path)
{
	return path_is_system(path) || strstr(path, "/include/c++/") || has_prefix(path, "/rustc/");
}

bool path_is_libc(const char *path)
{
	return name_has_prefix(path, "libc.so");
}

bool path_is_loader(const char *path)
{
	return name_has_prefix(path, "ld-linux");
}

bool path_is_language_runtime(const char *path)
{
	return path_is_libc(path) || path_is_loader(path) ||
	       name_has_prefix(path, "libstdc++.so") || name_has_prefix(path, "libc++");
}
