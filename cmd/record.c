#include "cli/output_name.h"
#include "cli/record_options.h"
#include "commands.h"

#include <stdlib.h>

static const struct cli_option output_options[] = {
	{ "output", 'o', "FILE", "where the trace goes (trace.bin); takes %p, %h and %q{VAR}" },
	{ 0 },
};

static const char *set_output(void *settings, const char *name, const char *value)
{
	struct record_options *options = settings;

	(void)name;
	options->output = value;
	return NULL;
}

static int run_record(const struct command *command, int argc, char **argv)
{
	struct record_options options = RECORD_OPTIONS_DEFAULT;
	const struct cli_group groups[] = { { output_options, set_output, &options },
		                            record_option_group(&options) };
	char **program = cli_parse(command, groups, COUNT_OF(groups), argc, argv);
	struct failure failure;
	int status;

	if (!*program)
		cli_usage_error(command, "no program given");
	char *output = expand_output_name(command, options.output);

	options.output = output;
	if (!record_run(&options, program, &status, &failure))
		cli_message("%s", failure.message);
	free(output);
	return status;
}

const struct command record_command = {
	.name = "record",
	.summary = "Run a program and write the trace of its heap",
	.usage = "[OPTION...] [--] PROGRAM [ARG...]",
	.examples = "  heaptrace record ./app\n"
		    "  heaptrace record --mode=release -o server.bin ./server --port 8080\n"
		    "  heaptrace record --on-error=abort make test\n",
	.runs_program = true,
	.usage_status = RECORD_FAILED,
	.run = run_record,
};
