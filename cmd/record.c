#include "cli/attach_options.h"
#include "cli/output_name.h"
#include "cli/record_options.h"
#include "commands.h"

#include <stdlib.h>

static const struct option_spec option_table[] = {
	{ "output", "FILE", "where the trace goes (trace.bin); takes %p, %h and %q{VAR}",
	  .set = cli_set_text, .offset = offsetof(struct record_options, output),
	  .completion = COMPLETE_FILE, .letter = 'o' },
	{ 0 },
};

static int run_record(const struct command *command, int argc, char **argv)
{
	struct record_options options = RECORD_OPTIONS_DEFAULT;
	struct cli_options cli = { 0 };
	struct failure failure;
	struct record_outcome outcome;

	options.holders = HOLDERS_AUTO;
	cli_add(&cli, option_table, &options);
	add_record_options(&cli, &options);
	cli_add(&cli, size_limit_option_table, &options);
	add_attach_options(&cli, &options);
	char **program = parse_recording(command, &cli, &options, argc, argv);

	settle_attach_options(command, &cli, &options, program);
	char *output = expand_output_name(command, options.output);

	options.output = output;
	if (!record_run(&options, program, &outcome, &failure)) {
		cli_message("%s", failure.message);
		if (outcome.has_run)
			outcome.status = RECORD_FAILED;
	}
	free(output);
	pass_on_interrupt(&outcome);
	return outcome.status;
}

const struct command record_command = {
	.name = "record",
	.summary = "Run a program and write the trace of its heap",
	.usage = "[OPTION...] [--] PROGRAM [ARG...], or [OPTION...] --attach=PID",
	.examples = "  heaptrace record ./app\n"
		    "  heaptrace record --mode=release -o server.bin ./server --port 8080\n"
		    "  heaptrace record --on-error=abort make test\n"
		    "  heaptrace record --attach=812 --duration=30s\n",
	.runs_program = true,
	.usage_status = RECORD_FAILED,
	.run = run_record,
};
