#include "guest/core/announce.h"

#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "guest/scan/proc.h"
#include "shared/base/secret_name.h"
#include "shared/base/system_path.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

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

/* Unless `mappings` has been read, it is read as far as `last`, where that is needed. */
static void log_module(struct log *log, uint32_t number, const struct link_map *map,
                       struct mapping_list *mappings, uintptr_t last)
{
	struct module_message message = { .number = number,
		                          .is_allocator = map == next_allocator.module &&
		                                          !next_allocator.is_glibc };
	const char *path = *map->l_name ? map->l_name : executable;

	find_build_id(&message, map);
	/* A relative name may be from before a chdir. */
	if (*path != '/' && strchr(path, '/') &&
	    (mappings->text || mappings_read_as_far_as(mappings, last))) {
		const struct mapping *mapping = mappings_find(mappings, (uintptr_t)map->l_ld);

		path = mapping ? mapping->name : path;
	}
	log_message(log, MESSAGE_MODULE, &message, sizeof message, path);
}

void announce_module(struct log *log, uint32_t number, const struct link_map *map)
{
	struct mapping_list mappings = { 0 };

	/* The newest library mostly lies below all others. */
	log_module(log, number, map, &mappings, (uintptr_t)map->l_ld);
	mappings_free(&mappings);
}

void announce_modules(struct log *log)
{
	struct mapping_list mappings = { 0 };

	/* A thread that was stopped inside dlclose may have left an unmapped module listed. */
	if (glibc_is_unloading())
		return;
	slow_lock();
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next)
		log_module(log, 0, map, &mappings, UINTPTR_MAX);
	slow_unlock();
	mappings_free(&mappings);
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

/* A script may have set variables that the recorder does not have. */
static void announce_secrets(struct log *log)
{
	char **variable = environ ? environ : process_first_environment(process.arguments);

	for (; *variable; variable++)
		if (secret_in_variable(*variable))
			log_text(log, MESSAGE_SECRET, secret_in_variable(*variable));
}

void announce_process(struct log *log, uint32_t number, struct parentage parentage)
{
	static char directory[PATH_MAX];

	recording_become(number);
	recording.inherited_requests = parentage.inherited_requests;
	log_open(log, true);
	struct begin_message begin = {
		.pid_namespace = recording.pid_namespace,
		.pages_table = (uintptr_t)pages_table(),
		.inherited_requests = parentage.inherited_requests,
		.pid = (uint32_t)process.pid,
		.parent_pid = (uint32_t)kernel_call(SYS_getppid),
		.forked_from = parentage.forked_from,
		.fork_was_announced = parentage.fork_was_announced,
		.pid_is_foreign = recording.pid_is_foreign,
		/* After an attach some calls are missed, so a free that seems bad may not be. */
		.uses_glibc_malloc = next_allocator.is_glibc && !settings.is_attached,
		.mode = settings.is_debug ? MODE_DEBUG : MODE_RELEASE,
	};

	if (!*executable)
		find_executable();
	log_message(log, MESSAGE_BEGIN, &begin, sizeof begin, NULL);
	log_text(log, MESSAGE_EXECUTABLE, executable);
	if (kernel_call(SYS_getcwd, directory, sizeof directory) > 0)
		log_text(log, MESSAGE_DIRECTORY, directory);
	/* A child has its parent's: the program may have written over them since. */
	for (char **argument = process.arguments; !parentage.fork_was_announced && *argument;
	     argument++)
		log_text(log, MESSAGE_ARGUMENT, *argument);
	if (!parentage.forked_from && !settings.is_attached)
		announce_secrets(log);
	log_text(log, MESSAGE_STARTED, NULL);
}

const char *announce_executable(void)
{
	return executable;
}

bool announce_may_be_gated(void)
{
	if (recording_is_first_process() || recording.session->checks_helpers || !*executable ||
	    glibc_is_unloading())
		return true;
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next) {
		const char *path = map->l_prev ? map->l_name : executable;

		if (strchr(path, '/') && path_is_own(path, recording.session->working_folder) &&
		    (map != dynamic_own_module() || !map->l_prev))
			return true;
	}
	return false;
}
