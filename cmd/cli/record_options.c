#include "cli/record_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *wait_choice(size_t index)
{
	return index ? NULL : "all";
}

static const char *set_wait(void *settings, const char *value)
{
	struct record_options *options = settings;
	char *end;

	if (strcmp(value, wait_choice(0)) == 0) {
		options->wait_seconds = INFINITY;
		return NULL;
	}
	options->wait_seconds = strtod(value, &end);
	return end != value && !*end && options->wait_seconds >= 0 ? NULL : "seconds or 'all'";
}

/* The help lists the heap's options between these two tables. */
static const struct option_spec mode_option_table[] = {
	{ "mode", "MODE", "debug (the default) checks the heap; release only logs",
	  .set = cli_set_mode, .offset = offsetof(struct record_options, mode),
	  .choice = cli_mode_choice },
	{ 0 },
};

static const struct option_spec recorder_option_table[] = {
	{ "wait", "SECONDS", "for processes that outlive the first (3), or 'all'", .set = set_wait,
	  .choice = wait_choice },
	{ "libc-lines", NULL, "also find file and line inside the C library", .set = cli_set_flag,
	  .offset = offsetof(struct record_options, libc_lines) },
	{ 0 },
};

static void print_line(const char *line)
{
	cli_message("%s", line);
}

void add_record_options(struct cli_options *cli, struct record_options *options)
{
	options->print_line = print_line;
	cli_add(cli, mode_option_table, options);
	cli_add(cli, heap_option_table, &options->heap);
	cli_add(cli, recorder_option_table, options);
}
