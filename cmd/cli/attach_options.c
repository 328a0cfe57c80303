#include "cli/attach_options.h"

#include "cli/window_options.h"
#include "shared/base/number.h"

#include <limits.h>
#include <math.h>

static const char *set_pid(void *target, const char *value)
{
	uint64_t pid;

	if (!parse_positive(value, &pid) || pid > INT_MAX)
		return "a process ID";
	*(int *)target = (int)pid;
	return NULL;
}

static const char *set_duration(void *target, const char *value)
{
	char *end;
	double seconds = strtod(value, &end);
	uint32_t milliseconds;

	if (*end)
		seconds = parse_time(value, &milliseconds) ? milliseconds / 1e3 : 0;
	*(double *)target = seconds;
	return seconds > 0 ? NULL : "a time such as 30, 500ms, 10s or 2m";
}

static const struct option_spec attach_option_table[] = {
	{ "attach", "PID", "record this running process, in release mode, until Ctrl-C",
	  .set = set_pid, .offset = offsetof(struct record_options, attach_pid) },
	{ "duration", "TIME", "with --attach: stop after this time (30s, 5m)", .set = set_duration,
	  .offset = offsetof(struct record_options, duration_seconds) },
	{ "ignore-seccomp", NULL, "with --attach: even if the process has a seccomp filter",
	  .set = cli_set_flag, .offset = offsetof(struct record_options, ignores_seccomp) },
	{ 0 },
};

void add_attach_options(struct cli_options *cli, struct record_options *options)
{
	options->duration_seconds = INFINITY;
	cli_add(cli, attach_option_table, options);
}

/* The name of the first of the table's options that was given, or NULL. */
static const char *first_given(const struct cli_options *cli, const struct option_spec *table)
{
	while (table->name && !cli_value_of(cli, table->name))
		table++;
	return table->name;
}

void settle_attach_options(const struct command *command, const struct cli_options *cli,
                           struct record_options *options, char *const program[])
{
	const char *heap_option = first_given(cli, heap_option_table);

	if (!options->attach_pid) {
		if (first_given(cli, attach_option_table))
			cli_usage_error(command, "--%s needs --attach",
			                first_given(cli, attach_option_table));
		return;
	}
	if (*program)
		cli_usage_error(command, "--attach takes no program, but '%s' was given", *program);
	if (cli_value_of(cli, "mode") && options->mode != MODE_RELEASE)
		cli_usage_error(command, "--attach works in release mode only: a running process "
		                         "keeps its allocator");
	if (heap_option)
		cli_usage_error(command, "--%s needs a program that heaptrace starts, not --attach",
		                heap_option);
	options->mode = MODE_RELEASE;
}
