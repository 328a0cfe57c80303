#include "guest/inspect/standalone.h"

#include "guest/core/checks.h"
#include "guest/core/print.h"
#include "guest/core/settings.h"
#include "guest/inspect/census.h"
#include "guest/inspect/leaks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONS_VARIABLE "HEAPTRACE_OPTIONS"
#define SEPARATORS ",: \t\r\n"

enum {
	LONGEST_OPTION = 128,
	USAGE_STATUS = 2
};

static void set_option(struct heap_options *options, const char *text, size_t length)
{
	char name[LONGEST_OPTION] = "";
	const char *expected = "a shorter option";

	if (length < sizeof name) {
		char *value = strchrnul(memcpy(name, text, length), '=');

		if (*value)
			*value++ = '\0';
		expected = heap_option_set(options, name + strspn(name, "-"), value);
	}
	if (!expected)
		return;
	print_line(OPTIONS_VARIABLE ": '%.*s': expected %s", (int)length, text, expected);
	kernel_call(SYS_exit_group, USAGE_STATUS);
}

struct heap_options standalone_read_options(char *const environment[])
{
	const char *text = environment_find(environment, OPTIONS_VARIABLE);

	struct heap_options options = HEAP_OPTIONS_DEFAULT;

	options.abort_on_error = true;
	while (text && *(text += strspn(text, SEPARATORS))) {
		size_t length = strcspn(text, SEPARATORS);

		set_option(&options, text, length);
		text += length;
	}
	return options;
}

static void list_leaks(void)
{
	struct thread_position position;
	struct census lost = { 0 };

	position_after((uintptr_t)exit, &position);
	if (census_of_lost(&lost, &position))
		census_print_leaks(&lost);
	else
		print_line("no leak scan: it needs /proc, a free descriptor and memory");
	census_free(&lost);
}

void standalone_exit(void)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	bool is_damaged = checks_run(MOMENT_EXIT, 0, false).has_unhandled_damage;

	if (settings.options.list_leaks)
		list_leaks();
	thread_leave(thread);
	if (is_damaged && settings.options.abort_on_error) {
		/* What exit would have done; unlike fflush, it waits for no stream's lock. */
		fcloseall();
		abort();
	}
}
