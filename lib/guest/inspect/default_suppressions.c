#include "guest/inspect/default_suppressions.h"

#include "guest/core/thread.h"
#include "guest/loader/dynamic.h"

#include <string.h>

#define DEFAULT_SUPPRESSIONS "__lsan_default_suppressions"

/* Looked up while there is one thread: later, another may be unloading a module. */
static void *exported_suppressions;

void default_suppressions_start(void)
{
	exported_suppressions = dynamic_find_anywhere(DEFAULT_SUPPRESSIONS);
}

/* An executable seldom exports it, so the recorder looks in the file's full symbol table. */
static void *find_default_suppressions(struct log *log)
{
	const struct link_map *program = dynamic_first_module();
	uint64_t address = 0;

	log_text(log, MESSAGE_FIND_FUNCTION, DEFAULT_SUPPRESSIONS);
	if (!log_sync(log))
		return NULL;
	memcpy(&address, log->ring->reply, sizeof address);
	return address ? (void *)(program->l_addr + address) : exported_suppressions;
}

void default_suppressions_log_inside(struct thread *thread)
{
	const char *(*get_text)(void) = find_default_suppressions(thread->log);
	const char *text = get_text ? get_text() : NULL;

	if (text)
		log_text(thread->log, MESSAGE_SUPPRESSIONS, text);
}

void default_suppressions_log(void)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	default_suppressions_log_inside(thread);
	thread_leave(thread);
}
