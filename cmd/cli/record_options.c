#include "cli/record_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct cli_option recording_options[] = {
	{ "mode", 0, "MODE", "debug (the default) checks the heap; release only logs" },
	{ "on-error", 0, "ACTION", "continue (the default) or abort at a heap error" },
	{ "guard", 0, "STYLE", "auto (the default), bytes, page or page-before" },
	{ "fill", 0, "BYTE", "the value of new bytes (0xCC)" },
	{ "quarantine", 0, "SIZE", "freed memory that each thread holds back (1M)" },
	{ "check-every", 0, "N", "check the whole heap at every Nth call" },
	{ "watch", 0, "REQUEST", "name the instruction that damages this block" },
	{ "break", 0, "REQUEST", "stop in the debugger at this allocation" },
	{ "fail-at", 0, "REQUEST", "make this allocation fail" },
	{ "fail-stack", 0, "KEY", "make the first allocation of a stack fail; sweep prints KEY" },
	{ "wait", 0, "SECONDS", "for processes that outlive the first (3), or 'all'" },
	{ "libc-lines", 0, NULL, "also find file and line inside the C library" },
	{ 0 },
};

static const char *set_wait(struct record_options *options, const char *value)
{
	char *end;

	if (strcmp(value, "all") == 0) {
		options->wait_seconds = INFINITY;
		return NULL;
	}
	options->wait_seconds = strtod(value, &end);
	return end != value && !*end && options->wait_seconds >= 0 ? NULL : "seconds or 'all'";
}

static const char *set_option(void *settings, const char *name, const char *value)
{
	struct record_options *options = settings;

	if (strcmp(name, "mode") == 0) {
		options->mode = strcmp(value, "release") == 0 ? MODE_RELEASE : MODE_DEBUG;
		return strcmp(value, mode_name(options->mode)) == 0 ? NULL : "debug or release";
	}
	if (strcmp(name, "wait") == 0)
		return set_wait(options, value);
	if (strcmp(name, "libc-lines") == 0) {
		options->libc_lines = true;
		return NULL;
	}
	return heap_option_set(&options->heap, name, value);
}

static void print_line(const char *line)
{
	cli_message("%s", line);
}

struct cli_group record_option_group(struct record_options *options)
{
	options->print_line = print_line;
	return (struct cli_group){ recording_options, set_option, options };
}
