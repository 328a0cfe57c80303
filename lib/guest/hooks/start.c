/* Starts the runtime. */
#include "guest/core/process.h"

#include "guest/core/announce.h"
#include "guest/core/errors.h"
#include "guest/core/fork.h"
#include "guest/core/policy.h"
#include "guest/core/recording.h"
#include "guest/hooks/allocator_aliases.h"
#include "guest/hooks/dlopen.h"
#include "guest/hooks/exec.h"
#include "guest/hooks/exit.h"
#include "guest/hooks/io.h"
#include "guest/hooks/operators.h"
#include "guest/hooks/prctl.h"
#include "guest/hooks/sanitizers.h"
#include "guest/hooks/signal_action.h"
#include "guest/inspect/allocator_memory.h"
#include "guest/inspect/ending.h"
#include "guest/inspect/snapshot.h"
#include "guest/inspect/standalone.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "guest/signals/mask.h"
#include "guest/signals/watching.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

EXPORTED const uint32_t heaptrace_runtime_version = SESSION_VERSION;

extern void *__libc_stack_end;

struct runtime runtime;

static void find_loader(void)
{
	struct dl_find_object found;
	const struct link_map *loader = dynamic_definer(dynamic_first_module(), "_rtld_global");

	if (loader && _dl_find_object(loader->l_ld, &found) == 0)
		runtime.loader = (struct range){ (uintptr_t)found.dlfo_map_start,
			                         (uintptr_t)found.dlfo_map_end };
}

static bool join_session(char **environment)
{
	const char *value = environment_find(environment, SESSION_VARIABLE);

	if (!value)
		return false;
	runtime.session = attach_session(value);
	if (!runtime.session)
		return false;
	memcpy(runtime.session_value, value, strlen(value) + 1);
	runtime.process = ++runtime.session->last_process;
	runtime.options = runtime.session->options;
	runtime.is_debug = runtime.session->mode == MODE_DEBUG;
	return true;
}

static bool take_settings(const struct linking *linking, char **environment)
{
	/* Whoever starts a setuid program has no say in it. */
	if (getauxval(AT_SECURE))
		environment = NULL;
	runtime.has_own_malloc = linking->has_own_malloc;
	if (!linking->has_library)
		return join_session(environment);
	if (!join_session(environment))
		standalone_read_options(environment);
	runtime.is_debug = true;
	/* The API's answers must not depend on which blocks happened to get a page guard. */
	if (runtime.options.guard == GUARD_AUTO)
		runtime.options.guard = GUARD_BYTES;
	return true;
}

static void activate(void)
{
	find_loader();
	allocator_aliases_start();
	runtime.special_frees = runtime.loader;
	heap_start(&runtime.options, errors_report);
	unwind_start(&announce_listener);
	policy_start();
	watching_start();
	struct thread *thread = thread_begin_first();

	if (!thread) {
		runtime.is_debug = false;
		return;
	}
	runtime.is_active = true;
	announce_process(thread, 0, false);
	thread_leave(thread);
	operators_start();
	/* Another allocator may itself be built on libc's. */
	if (next_allocator.is_glibc || runtime.is_debug)
		next_redirect_libc();
	fork_start();
	ending_start();
	if (runtime.session)
		snapshot_start();
}

/* This early, libc has not yet set `environ`: the kernel's copy follows the arguments. */
static void start_with(char **arguments)
{
	char **environment = arguments;
	int saved_errno = errno;

	if (runtime.is_started)
		return;
	runtime.is_started = true;
	runtime.arguments = arguments;
	runtime.main_descriptor = cpu_thread_pointer();
	while (*environment++)
		;
	if (!&library_note)
		sanitizers_restart_without_runtime(environment);
	struct linking linking = linking_survey();

	next_start(linking.next);
	mapping_calls_start();
	io_calls_start();
	if (linking.is_chosen && take_settings(&linking, environ ? environ : environment))
		activate();
	loading_start();
	sandbox_start();
	exec_calls_start();
	exit_calls_start();
	signal_calls_start();
	mask_start();
	errno = saved_errno;
}

/* In a static program __libc_stack_end lies lower, but the environment is still the kernel's. */
static char **find_arguments(void)
{
	if (dynamic_first_module()->l_next)
		return (char **)__libc_stack_end + 1;
	char **arguments = environ - 1;

	while ((uintptr_t)arguments[-1] != (uintptr_t)(environ - 1 - arguments))
		arguments--;
	return arguments;
}

void runtime_start(void)
{
	if (!runtime.is_started)
		start_with(find_arguments());
}

__attribute__((constructor)) static void start_as_constructor(int count, char **arguments)
{
	(void)count;
	start_with(arguments);
}
