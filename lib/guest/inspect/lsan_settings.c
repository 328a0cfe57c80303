#include "guest/inspect/lsan_settings.h"

#include "guest/core/thread.h"
#include "guest/loader/dynamic.h"

#include <string.h>

#define DEFAULT_SUPPRESSIONS "__lsan_default_suppressions"
#define IS_TURNED_OFF "__lsan_is_turned_off"

/* Looked up while there is one thread: later, another may be unloading a module. */
static void *exported_suppressions, *exported_is_turned_off;
static bool is_turned_off;

void lsan_settings_start(void)
{
	exported_suppressions = dynamic_find_anywhere(DEFAULT_SUPPRESSIONS);
	exported_is_turned_off = dynamic_find_anywhere(IS_TURNED_OFF);
}

static void *in_executable_or(uint64_t address, void *exported)
{
	return address ? (void *)(dynamic_first_module()->l_addr + address) : exported;
}

void lsan_settings_read_inside(struct thread *thread)
{
	uint64_t addresses[MAX_FUNCTIONS_SOUGHT];

	/* An executable seldom exports them, so the recorder looks in its full symbol table. */
	log_text(thread->log, MESSAGE_FIND_FUNCTIONS, DEFAULT_SUPPRESSIONS " " IS_TURNED_OFF);
	if (!log_sync(thread->log))
		return;
	memcpy(addresses, thread->log->ring->reply, sizeof addresses);
	const char *(*get_text)(void) = in_executable_or(addresses[0], exported_suppressions);
	int (*ask_if_off)(void) = in_executable_or(addresses[1], exported_is_turned_off);
	const char *text = get_text ? get_text() : NULL;

	if (text)
		log_text(thread->log, MESSAGE_SUPPRESSIONS, text);
	is_turned_off = ask_if_off && ask_if_off();
}

void lsan_settings_read(void)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	lsan_settings_read_inside(thread);
	thread_leave(thread);
}

bool lsan_settings_turn_leaks_off(void)
{
	return is_turned_off;
}
