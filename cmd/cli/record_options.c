#include "cli/record_options.h"

#include "host/record/decoder.h"
#include "host/symbols/debuginfod.h"
#include "host/trace/size_limit.h"
#include "shared/base/number.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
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

static const char *holders_choice(size_t index)
{
	static const char *const names[HOLDERS_CHOICES] = { "never", "snapshots", "auto",
		                                            "always" };

	return index < HOLDERS_CHOICES ? names[index] : NULL;
}

static const char *set_holders(void *settings, const char *value)
{
	struct record_options *options = settings;

	for (options->holders = 0; options->holders < HOLDERS_CHOICES; options->holders++)
		if (strcasecmp(value, holders_choice(options->holders)) == 0)
			return NULL;
	return cli_expect_choice(holders_choice);
}

static const char *set_debuginfod(void *settings, const char *urls)
{
	(void)settings;
	if (!*urls)
		return "the URLs of servers";
	return debuginfod_use(urls) ? NULL
	                            : DEBUGINFOD_PROGRAM " on PATH: install elfutils' debuginfod";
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
	{ "holders", "WHEN", "find who keeps memory alive: {}", .set = set_holders,
	  .choice = holders_choice },
	{ "label", "TEXT", "name this run in its findings, to tell runs of one program apart",
	  .set = cli_set_text, .offset = offsetof(struct record_options, label) },
	{ "libc-lines", NULL, "also find file and line inside the C library", .set = cli_set_flag,
	  .offset = offsetof(struct record_options, libc_lines) },
	{ "debuginfod", "URLS", "fetch missing debug information from these servers",
	  .set = set_debuginfod },
	KEEP_SECRETS_OPTION(offsetof(struct record_options, keeps_secrets)),
	{ 0 },
};

static const char *set_size_limit(void *bytes, const char *value)
{
	return parse_size(value, bytes) && *(uint64_t *)bytes >= TRACE_SMALLEST_LIMIT
	               ? NULL
	               : "a size of at least 64K, such as 100M";
}

const struct option_spec size_limit_option_table[] = {
	{ "max-trace-size", "SIZE", "fold old events into totals to stay within SIZE",
	  .set = set_size_limit, .offset = offsetof(struct record_options, max_trace_bytes) },
	{ 0 },
};

static void print_line(const char *line)
{
	cli_message("%s", line);
}

void add_record_options(struct cli_options *cli, struct record_options *options)
{
	options->print_line = print_line;
	options->heap.checks_access = decoder_is_built_in;
	cli_add(cli, mode_option_table, options);
	cli_add(cli, heap_option_table, &options->heap);
	cli_add(cli, recorder_option_table, options);
}

/* The name of an option that was given and that only the debug heap honours, or NULL. */
static const char *debug_option_given(const struct cli_options *cli,
                                      const struct heap_options *heap)
{
	static const char *const names[] = { "guard", "fill", "quarantine", "check-every",
		                             "watch" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (cli_value_of(cli, names[i]))
			return names[i];
	if (heap->checks_access && cli_value_of(cli, "access"))
		return "access";
	return heap->abort_on_error ? "on-error" : NULL;
}

char **parse_recording(const struct command *command, struct cli_options *cli,
                       const struct record_options *options, int argc, char **argv)
{
	char **program = cli_parse(command, cli, argc, argv);
	const char *debug_option = debug_option_given(cli, &options->heap);

	if (!*program && !options->attach_pid)
		cli_usage_error(command, "no program given");
	if (options->mode == MODE_RELEASE && debug_option)
		cli_usage_error(command, "--%s=%s needs the debug heap: drop it or --mode=release",
		                debug_option, cli_value_of(cli, debug_option));
	if (options->heap.checks_access && !decoder_is_built_in)
		cli_usage_error(command, "--access=all needs Zydis 4, and this heaptrace was built "
		                         "without it (ZYDIS=no)");
	return program;
}

void pass_on_interrupt(const struct record_outcome *outcome)
{
	if (!outcome->was_interrupted)
		return;
	fflush(NULL);
	raise(SIGINT);
}
