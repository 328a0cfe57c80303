#include "guest/hooks/sanitizers.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "shared/session/environment.h"
#include "shared/system/glibc.h"
#include "shared/system/kernel.h"

#include <alloca.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define OWN_FILE "/proc/self/exe"

/* The name that it was started by, unless that is a script's. */
static const char *own_file(void)
{
	const char *name = (const char *)getauxval(AT_EXECFN);
	struct stat named = { 0 };
	struct stat own = { 0 };

	kernel_call(SYS_newfstatat, AT_FDCWD, name, &named);
	kernel_call(SYS_newfstatat, AT_FDCWD, OWN_FILE, &own);
	return named.st_ino == own.st_ino && named.st_dev == own.st_dev ? name : OWN_FILE;
}

/*
 * A sanitizer that is linked statically exports only what it intercepts. Nothing else defines both
 * malloc and __tls_get_addr, but for the loader before glibc 2.32. LeakSanitizer lacks the latter.
 */
static bool has_sanitizer(void)
{
	const struct link_map *first = dynamic_first_module();
	const struct link_map *map = dynamic_definer(first, "__tls_get_addr");

	return (dynamic_find(map, "malloc") && !dynamic_find(map, GLIBC_LOADER_SYMBOL)) ||
	       dynamic_find(dynamic_definer(first, "__lsan_init"), "malloc");
}

static void *find_in_libc(const char *name)
{
	return dynamic_find(glibc_object().map, name);
}

void sanitizers_restart_without_runtime(char **arguments, char **environment)
{
	const struct link_map *ours = dynamic_own_module();

	/* Started as "ld.so PROGRAM", it no longer has the loader's arguments. */
	if (!has_sanitizer() || !ours->l_prev || !*ours->l_name || !getauxval(AT_BASE))
		return;
	/* Any string function would start the sanitizer, and too early. */
	dynamic_rebind(ours, find_in_libc);
	struct preload without = { .runtime = ours->l_name };
	size_t room = environment_room(environment, without.runtime);

	if (!environment_suits(environment, &without) &&
	    environment_find(environment, SESSION_VARIABLE))
		kernel_call(SYS_execve, own_file(), arguments,
		            environment_with(environment, &without, alloca(room)));
}
