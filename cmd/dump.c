#include "host/dump/dump.h"
#include "commands.h"
#include "shared/base/number.h"

struct settings {
	const struct dump_format *format;
	struct dump_filter filter;
};

static const struct cli_option options[] = {
	{ "format", 0, "NAME", "text (the default), jsonl or csv" },
	{ "request", 0, "ID", "only the events of that block" },
	{ "address", 0, "ADDRESS", "only those of blocks that hold the address" },
	{ "thread", 0, "N", "only those of that thread" },
	{ "process", 0, "PID", "only those of that process" },
	{ 0 },
};

static const char *set_format(struct settings *settings, const char *name)
{
	if (strcmp(name, "text") == 0)
		settings->format = &dump_as_text;
	else if (strcmp(name, "jsonl") == 0)
		settings->format = &dump_as_jsonl;
	else if (strcmp(name, "csv") == 0)
		settings->format = &dump_as_csv;
	else
		return "text, jsonl or csv";
	return NULL;
}

static const char *set_option(void *context, const char *name, const char *value)
{
	struct settings *settings = context;
	uint64_t *number = &settings->filter.pid;

	if (strcmp(name, "format") == 0)
		return set_format(settings, value);
	if (strcmp(name, "request") == 0)
		number = &settings->filter.request;
	else if (strcmp(name, "address") == 0)
		number = &settings->filter.address;
	else if (strcmp(name, "thread") == 0)
		number = &settings->filter.thread;
	return parse_count(value, number) && *number ? NULL
	                                             : "a number above 0, decimal or after 0x";
}

static int run_dump(const struct command *command, int argc, char **argv)
{
	struct settings settings = { .format = &dump_as_text };
	struct cli_group group = { options, set_option, &settings };
	char **paths = cli_parse(command, &group, 1, argc, argv);
	struct failure failure;

	if (countargv(paths) > 1)
		cli_usage_error(command, "expected one trace, not also '%s'", paths[1]);
	struct trace *trace = trace_open(*paths ? *paths : "trace.bin", &failure);

	if (!trace) {
		cli_message("%s", failure.message);
		return EXIT_USAGE;
	}
	dump_trace(stdout, trace, settings.format, &settings.filter);
	int status = trace_damage(trace) ? EXIT_INCOMPLETE : EXIT_PASS;

	fflush(stdout);
	if (trace_damage(trace))
		cli_message("%s", trace_damage(trace));
	trace_close(trace);
	return status;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Print every event of a trace",
	.usage = "[OPTION...] [FILE]",
	.examples = "  heaptrace dump | head\n"
		    "  heaptrace dump --request=17                  one block's whole life\n"
		    "  heaptrace dump --format=jsonl | jq 'select(.size > 4096)'\n",
	.run = run_dump,
};
