#include "guest/inspect/lsan_settings.h"

#include "guest/core/thread.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/symbol_file.h"

static const char *(*default_suppressions)(void);
static int (*ask_if_turned_off)(void);
static bool is_turned_off;

/* An executable seldom exports them, so its full symbol table comes first. */
static void *find(const struct symbol_file *executable, const char *name)
{
	void *function = symbol_file_find(executable, name);

	return function ? function : dynamic_find_anywhere(name);
}

void lsan_settings_start(const struct symbol_file *executable)
{
	default_suppressions = find(executable, "__lsan_default_suppressions");
	ask_if_turned_off = find(executable, "__lsan_is_turned_off");
}

void lsan_settings_read_inside(struct thread *thread)
{
	const char *text = default_suppressions ? default_suppressions() : NULL;

	if (text)
		log_text(thread->log, MESSAGE_SUPPRESSIONS, text);
	is_turned_off = ask_if_turned_off && ask_if_turned_off();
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
