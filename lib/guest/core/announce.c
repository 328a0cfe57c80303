#include "guest/core/announce.h"

#include "guest/core/policy.h"
#include "guest/core/source_lines.h"
#include "guest/inspect/snapshot.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "guest/scan/proc.h"
#include "shared/system/slow_lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

static char executable[PATH_MAX];

/* The recorder holds the file against this, in case it has been replaced since it was loaded. */
static void find_build_id(struct module_message *message, const struct link_map *map)
{
	size_t size = 0;
	const void *id = dynamic_note(map, "GNU", NT_GNU_BUILD_ID, &size);

	message->build_id_size = (uint8_t)MIN(size, (size_t)MAX_BUILD_ID_BYTES);
	if (id)
		memcpy(message->build_id, id, message->build_id_size);
}

static void announce_module(struct log *log, uint32_t number, const struct link_map *map)
{
	struct module_message message = { .number = number,
		                          .is_allocator = map == next_allocator.module &&
		                                          !next_allocator.is_glibc };
	struct mapping_list mappings = { 0 };
	const char *path = *map->l_name ? map->l_name : executable;

	find_build_id(&message, map);
	/* A relative name may be from before a chdir. */
	if (*path != '/' && strchr(path, '/') && mappings_read(&mappings)) {
		const struct mapping *mapping = mappings_find(&mappings, (uintptr_t)map->l_ld);

		path = mapping ? mapping->name : path;
	}
	log_message(log, MESSAGE_MODULE, &message, sizeof message, path);
	mappings_free(&mappings);
}

static void on_module(uint32_t id, const struct unwind_module *module)
{
	if (module->map)
		announce_module(thread_current()->log, id, module->map);
}

static void on_frame(uint32_t id, const struct unwind_frame *frame)
{
	if (frame->module == UNWIND_LABEL) {
		const struct source_line *source = (const struct source_line *)frame->address;
		struct place_message message = { id, source->line };

		log_message(thread_current()->log, MESSAGE_PLACE, &message, sizeof message,
		            source->file);
		return;
	}
	/* The first pthread_create, even one inside libc, allocates from frames that are new. */
	snapshot_keep_listening();
	log_write(thread_current()->log, log_entry(LOG_TAG(LOG_FRAME, 0, 0), 0,
	                                           LOG_VALUE(frame->address), id, frame->module));
}

static void on_stack(uint32_t id, const struct unwind_stack *stack)
{
	log_write(thread_current()->log,
	          log_entry(LOG_TAG(LOG_STACK, 0, 0), stack->caller, stack->frame, 0, id));
}

const struct unwind_listener announce_listener = { on_module, on_frame, on_stack };

void announce_modules(struct thread *thread)
{
	/* A thread that was stopped inside dlclose may have left an unmapped module listed. */
	if (_r_debug.r_state == RT_DELETE)
		return;
	slow_lock();
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next)
		announce_module(thread->log, 0, map);
	slow_unlock();
}

void announce_loader_free(struct thread *thread, const void *memory)
{
	/* The file may be deleted or rebuilt next, so the recorder must have opened it by now. */
	if (unwind_loader_frees(memory))
		log_sync(thread->log);
}

static void find_executable(void)
{
	struct mapping_list mappings = { 0 };

	/* Started as "ld.so PROGRAM", the process's executable is the loader. */
	if (getauxval(AT_BASE) || !dynamic_first_module()->l_next) {
		kernel_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable,
		            sizeof executable - 1);
	} else if (mappings_read(&mappings)) {
		const struct mapping *mapping = mappings_find(&mappings, getauxval(AT_PHDR));

		if (mapping)
			memcpy(executable, mapping->name,
			       strnlen(mapping->name, sizeof executable - 1));
	}
	mappings_free(&mappings);
}

void announce_process(struct thread *thread, uint32_t forked_from, bool fork_was_announced)
{
	static char directory[PATH_MAX];
	static uint64_t known_namespace;
	struct log *log = thread->log;

	runtime.pid = (int)kernel_call(SYS_getpid);
	log_open(log, true);
	uint64_t namespace = own_pid_namespace();

	/*
	 * Without /proc: the first process of a new namespace is 1, and the rest descend from it.
	 */
	if (namespace && runtime.session)
		runtime.pid_is_foreign = namespace != runtime.session->pid_namespace;
	else
		runtime.pid_is_foreign |= runtime.pid == 1;
	known_namespace = namespace ? namespace : known_namespace;
	struct begin_message begin = {
		.pid_namespace = known_namespace,
		.inherited_requests = policy_requests_taken(),
		.pid = (uint32_t)runtime.pid,
		.parent_pid = (uint32_t)kernel_call(SYS_getppid),
		.forked_from = forked_from,
		.fork_was_announced = fork_was_announced,
		.pid_is_foreign = runtime.pid_is_foreign,
		.uses_glibc_malloc = next_allocator.is_glibc,
		.mode = runtime.is_debug ? MODE_DEBUG : MODE_RELEASE,
	};

	if (!*executable)
		find_executable();
	log_message(log, MESSAGE_BEGIN, &begin, sizeof begin, NULL);
	log_text(log, MESSAGE_EXECUTABLE, executable);
	if (kernel_call(SYS_getcwd, directory, sizeof directory) > 0)
		log_text(log, MESSAGE_DIRECTORY, directory);
	/* A child has its parent's: the program may have written over them since. */
	for (char **argument = runtime.arguments; !fork_was_announced && *argument; argument++)
		log_text(log, MESSAGE_ARGUMENT, *argument);
	log_text(log, MESSAGE_STARTED, NULL);
	thread_announce(thread);
	if (!fork_was_announced)
		announce_modules(thread);
	if (log->ring)
		session_ring_doorbell(runtime.session);
}
