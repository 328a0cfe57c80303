/* dlopen, which looks at its caller to find the search path, and so must not see us. */
#include "runtime/loading.h"

#include "runtime/operators.h"
#include "runtime/runtime.h"

#include <dlfcn.h>

static void *(*next_dlopen)(const char *, int);

void loading_start(void)
{
	FIND_NEXT(next_dlopen, "dlopen");
}

__attribute__((used)) static void *prepare_dlopen(const char *path, int flags)
{
	(void)path;
	runtime_start();
	if (runtime.is_active && flags & RTLD_DEEPBIND)
		operators_redirect_library();
	return next_dlopen;
}

CPU_FORWARDING_STUB(dlopen, prepare_dlopen);
