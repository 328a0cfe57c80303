#include "host/dump/dump.h"
#include "commands.h"
#include "shared/base/number.h"

struct settings {
	const struct dump_format *format;
	struct dump_filter filter;
	bool keeps_secrets;
};

static const struct {
	const char *name;
	const struct dump_format *format;
} formats[] = { { "text", &dump_as_text }, { "jsonl", &dump_as_jsonl }, { "csv", &dump_as_csv } };

static const char *format_choice(size_t index)
{
	return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static const char *set_format(void *settings, const char *value)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (strcmp(value, formats[i].name) == 0) {
			((struct settings *)settings)->format = formats[i].format;
			return NULL;
		}
	}
	return cli_expect_choice(format_choice);
}

static const char *set_filter(void *number, const char *value)
{
	return parse_positive(value, number) ? NULL : "a number above 0, decimal or after 0x";
}

static const struct option_spec option_table[] = {
	{ "format", "NAME", "text (the default), jsonl or csv", .set = set_format,
	  .choice = format_choice },
	{ "request", "ID", "only the events of that block", .set = set_filter,
	  .offset = offsetof(struct settings, filter.request) },
	{ "address", "ADDRESS", "only those of blocks that hold the address", .set = set_filter,
	  .offset = offsetof(struct settings, filter.address) },
	{ "thread", "N", "only those of that thread", .set = set_filter,
	  .offset = offsetof(struct settings, filter.thread) },
	{ "process", "PID", "only those of that process", .set = set_filter,
	  .offset = offsetof(struct settings, filter.pid) },
	KEEP_SECRETS_OPTION(offsetof(struct settings, keeps_secrets)),
	{ 0 },
};

static int run_dump(const struct command *command, int argc, char **argv)
{
	struct settings settings = { .format = &dump_as_text };
	struct cli_options cli = { 0 };
	struct failure failure;

	cli_add(&cli, option_table, &settings);
	char **paths = cli_parse(command, &cli, argc, argv);

	if (countargv(paths) > 1)
		cli_usage_error(command, "expected one trace, not also '%s'", paths[1]);
	struct trace *trace = trace_open(*paths ? *paths : "trace.bin", &failure);

	if (!trace) {
		cli_message("%s", failure.message);
		return EXIT_USAGE;
	}
	trace_handle_secrets(trace, settings.keeps_secrets);
	dump_trace(stdout, trace, settings.format, &settings.filter);
	int status = trace_missing_events(trace) ? EXIT_INCOMPLETE : EXIT_PASS;

	fflush(stdout);
	if (trace_missing_events(trace))
		cli_message("%s", trace_missing_events(trace));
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
