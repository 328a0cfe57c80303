#include "guest/hooks/start.h"

#include "guest/access/start.h"
#include "guest/core/announce.h"
#include "guest/core/errors.h"
#include "guest/core/fork.h"
#include "guest/core/policy.h"
#include "guest/core/proc_proxy.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/core/stack_log.h"
#include "guest/hooks/allocator_aliases.h"
#include "guest/hooks/frameworks/frameworks.h"
#include "guest/hooks/sanitizers.h"
#include "guest/inspect/ending.h"
#include "guest/inspect/lsan_settings.h"
#include "guest/inspect/snapshot.h"
#include "guest/inspect/standalone.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "guest/loader/originals.h"
#include "guest/loader/shims.h"
#include "guest/loader/symbol_file.h"
#include "guest/loader/thread_layout.h"
#include "guest/signals/mask.h"
#include "guest/signals/signals.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

EXPORTED const uint32_t heaptrace_runtime_version = SESSION_VERSION;

static bool is_started;

/* From the recorder, or for the linked library from the environment. False if there are none. */
static bool take_settings(char **environment)
{
	/* Whoever starts a setuid program has no say in it. */
	if (getauxval(AT_SECURE))
		environment = NULL;
	if (recording_join(environment)) {
		settings.options = recording.session->options;
		settings.is_debug = recording.session->mode == MODE_DEBUG;
	} else if (linking.has_library) {
		settings.options = standalone_read_options(environment);
	}
	if (!linking.has_library)
		return recording.session;
	settings.is_debug = true;
	return true;
}

/* Copying them would only slow them down. */
static void keep_heap_calls_native(void)
{
	static const char *const names[] = { "malloc",         "free",       "calloc",
		                             "realloc",        "memalign",   "aligned_alloc",
		                             "posix_memalign", "valloc",     "pvalloc",
		                             "cfree",          "free_sized", "free_aligned_sized" };

	/* In an executable these names may stand for functions of the program's own. */
	if (linking.own_malloc && dynamic_own_module() == dynamic_first_module())
		return;
	for (size_t i = 0; i < COUNT_OF(names) && settings.is_debug; i++)
		access_keep_native(dynamic_find_own(names[i]));
}

static void announce_heap_growth(const void *page)
{
	struct log *log = thread_current()->log;

	log_message(log, MESSAGE_HEAP_GROWS, &page, sizeof page, NULL);
	log_notify(log);
}

static void activate(void)
{
	if (settings.is_debug)
		shims_find();
	allocator_aliases_start();
	/* The allocator's own calls would be handed blocks of the debug heap. */
	if (*next_allocator.coverage_gap)
		settings.is_debug = false;
	thread_layout_start();
	heap_start(&settings.options, errors_report);
	region_growth_listener = announce_heap_growth;
	unwind_start(&stack_log_listener);
	policy_start();
	if (!thread_start()) {
		settings.is_debug = false;
		return;
	}
	/* Another allocator may itself be built on libc's. */
	if (next_allocator.is_glibc || settings.is_debug)
		next_redirect_libc();
	fork_start();
	ending_start();
	if (recording.session)
		snapshot_start();
}

static void find_programs_functions(void)
{
	struct symbol_file executable = { .map = dynamic_first_module() };

	if (!recording.session)
		return;
	if (announce_may_be_gated()) {
		executable = symbol_file_open(executable.map);
		frameworks_start(&executable);
	}
	lsan_settings_start(&executable);
	symbol_file_close(&executable);
}

static void start_with(char **arguments)
{
	char **environment = process_first_environment(arguments);
	int saved_errno = errno;

	if (is_started)
		return;
	is_started = true;
	process_start(arguments);
	if (!&library_note)
		sanitizers_restart_without_runtime(arguments, environment);
	linking_survey();
	next_start(linking.next);
	originals_find();
	if (linking.is_chosen && take_settings(environ ? environ : environment))
		activate();
	proc_proxy_start();
	signals_start();
	mask_start();
	find_programs_functions();
	keep_heap_calls_native();
	if (settings.is_active)
		access_start_if_wanted();
	shims_put_in_front();
	errno = saved_errno;
}

void runtime_start(void)
{
	if (!is_started)
		start_with(glibc_arguments(!dynamic_first_module()->l_next));
}

/*
 * Only one library can be initialised first, and before glibc 2.34 libpthread takes that place.
 * ASan then starts ahead of us, and refuses to run. The loader calls a resolver earlier still.
 */
__attribute__((used)) static void (*resolve_before_sanitizers(void))(void)
{
	if (!&library_note && glibc_finds_objects_while_relocating()) {
		char **arguments = glibc_arguments(false);

		sanitizers_restart_without_runtime(arguments, process_first_environment(arguments));
	}
	return runtime_start;
}

static void resolved_early(void) __attribute__((ifunc("resolve_before_sanitizers")));
__attribute__((used)) static void (*volatile makes_loader_resolve)(void) = resolved_early;

__attribute__((constructor)) static void start_as_constructor(int count, char **arguments)
{
	(void)count;
	start_with(arguments);
	access_enter();
}
