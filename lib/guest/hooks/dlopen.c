/* dlopen and dlmopen, which look at their caller to find the search path, and so must not see us.
 */

#include "guest/access/access.h"
#include "guest/access/start.h"
#include "guest/core/settings.h"
#include "guest/core/thread.h"
#include "guest/hooks/operators.h"
#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "shared/base/system_path.h"
#include "shared/session/program.h"

#include <dlfcn.h>
#include <string.h>

/* A library that was unpacked for the purpose is often deleted as soon as it is loaded. */
static void announce_loading(const char *name)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	char *path = pages_map(PATH_MAX);

	if (path) {
		program_locate(name, false, path);
		log_text(thread->log, MESSAGE_LOADING, path);
		log_sync(thread->log);
	}
	pages_unmap(path);
	thread_leave(thread);
}

__attribute__((used)) static void *prepare_dlopen(const char *path, int flags)
{
	runtime_start();
	if (settings.is_active && flags & RTLD_DEEPBIND)
		operators_redirect_library();
	if (path && strchr(path, '/') && !path_is_system(path))
		announce_loading(path);
	access_start_for_library(path);
	access_enter();
	return ORIGINAL(dlopen);
}

CPU_FORWARDING_STUB(dlopen, prepare_dlopen);

__attribute__((used)) static void *prepare_dlmopen(Lmid_t namespace, const char *path, int flags)
{
	prepare_dlopen(path, flags);
	struct thread *thread = namespace == LM_ID_BASE ? NULL : thread_enter();

	if (thread) {
		log_text(thread->log, MESSAGE_GAP,
		         "A library that dlmopen puts in a new namespace has its own C library, "
		         "whose "
		         "heap was not seen; open it with dlopen.");
		thread_leave(thread);
	}
	return ORIGINAL(dlmopen);
}

CPU_FORWARDING_STUB(dlmopen, prepare_dlmopen);
