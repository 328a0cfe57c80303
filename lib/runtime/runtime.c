/* Starts the runtime. */
#include "runtime/runtime.h"

#include "runtime/allocator_calls.h"
#include "runtime/announce.h"
#include "runtime/attach.h"
#include "runtime/dynamic.h"
#include "runtime/ending.h"
#include "runtime/errors.h"
#include "runtime/exec_calls.h"
#include "runtime/exit_calls.h"
#include "runtime/fork.h"
#include "runtime/loading.h"
#include "runtime/mapping_calls.h"
#include "runtime/next.h"
#include "runtime/operators.h"
#include "runtime/policy.h"
#include "runtime/sandbox.h"
#include "runtime/sanitizers.h"
#include "runtime/signal_calls.h"
#include "runtime/snapshot.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Every copy of the runtime has this, and only the first in a process is used. */
#define RUNTIME_MARK "heaptrace_runtime_version"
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
	const struct link_map *ours = dynamic_module_of(&runtime);
	const char *value = environment_find(environment, SESSION_VARIABLE);

	if (!value || dynamic_definer(dynamic_first_module(), RUNTIME_MARK) != ours)
		return false;
	runtime.session = attach_session(value);
	if (!runtime.session)
		return false;
	memcpy(runtime.session_value, value, strlen(value) + 1);
	runtime.process = ++runtime.session->last_process;
	runtime.options = runtime.session->options;
	runtime.is_debug = runtime.session->mode == MODE_DEBUG;
	runtime.has_own_malloc = dynamic_definer(dynamic_first_module(), "malloc") != ours;
	return true;
}

static void activate(void)
{
	find_loader();
	allocator_calls_start();
	heap_start(&runtime.options, errors_report);
	unwind_start(&announce_listener);
	policy_start();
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
	sanitizers_step_aside(environment);
	next_start();
	mapping_calls_start();
	if (join_session(environ ? environ : environment))
		activate();
	loading_start();
	sandbox_start();
	exec_calls_start();
	exit_calls_start();
	signal_calls_start();
	errno = saved_errno;
}

void runtime_start(void)
{
	start_with((char **)__libc_stack_end + 1);
}

__attribute__((constructor)) static void start_as_constructor(int count, char **arguments)
{
	(void)count;
	start_with(arguments);
}
