#include "cli/output_name.h"
#include "cli/outputs.h"
#include "cli/record_options.h"
#include "commands.h"
#include "host/load/inputs.h"
#include "host/report/wording.h"
#include "host/util/shell_words.h"

#include <errno.h>
#include <unistd.h>

struct check {
	struct record_options record;
	struct gate_options gate;
	struct outputs outputs;
	const char *trace_pattern; /* NULL unless the user names the trace, and so keeps it */
	char *trace;
};

static const struct option_spec option_table[] = {
	{ "trace", "FILE", "keep the trace here, even after a pass; so does -o with no format",
	  .set = cli_set_text, .offset = offsetof(struct check, trace_pattern),
	  .completion = COMPLETE_FILE },
	{ 0 },
};

/* With no format beside it, -o means what it means to record. */
static void name_trace(struct check *check, const struct command *command)
{
	struct outputs *outputs = &check->outputs;

	if (check->trace_pattern) {
		check->trace = expand_output_name(command, check->trace_pattern);
	} else if (outputs->list.count == 1 && !outputs->list.items[0].write) {
		check->trace = expand_output_name(command, outputs->list.items[0].path);
		check->trace_pattern = check->trace;
		outputs_free(outputs);
	}
}

/* A name that no other check in this folder has. Builds may run in a read-only one. */
static char *create_trace(const char *program)
{
	const char *folder = access(".", W_OK) == 0 ? "" : choose_tmpdir();
	char *path = xasprintf("%sheaptrace-%.64s-XXXXXX.bin", folder, lbasename(program));
	int fd = mkstemps(path, strlen(".bin"));

	if (fd >= 0) {
		close(fd);
		return path;
	}
	cli_message("cannot create %s: %s", path, strerror(errno));
	free(path);
	return NULL;
}

static void remark_on_pass(const struct result *result)
{
	char *unchecked = describe_unchecked(result, false);
	char *fixed =
		xasprintf("; %s of the baseline fixed or not reached (--format=text lists them)",
	                  count_phrase(result->fixed.count, "finding").text);

	if (unchecked || result->fixed.count)
		cli_message("passed%s%s%s", result->fixed.count ? fixed : "",
		            unchecked ? "; not checked: " : "", unchecked ? unchecked : "");
	free(fixed);
	free(unchecked);
}

/*
 * Adds the text report on stderr, unless another format goes there. A pass prints at most
 * one line, unless a format was asked for.
 */
static bool write_reports(struct check *check, const struct result *result, bool format_was_named)
{
	struct outputs *outputs = &check->outputs;
	bool needs_attention = result->verdict != VERDICT_PASS;
	bool stderr_is_unused = true;

	for (size_t i = 0; i < outputs->list.count; i++)
		stderr_is_unused &= outputs->list.items[i].path != NULL;
	if (!format_was_named && !needs_attention && !outputs->style.shows_all &&
	    !outputs->style.top) {
		remark_on_pass(result);
		return true;
	}
	if (stderr_is_unused && needs_attention)
		array_push(&outputs->list, (struct output){ .write = write_text });
	else if (stderr_is_unused)
		remark_on_pass(result);
	return outputs_write(outputs, result, stderr);
}

static void name_kept_trace(const char *path)
{
	char *quoted = shell_words(&path, 1);

	cli_message("the trace is kept: heaptrace report %s", quoted);
	free(quoted);
}

static int judge(struct check *check, int program_status, bool format_was_named)
{
	struct result result = { 0 };
	struct failure failure;
	int status = EXIT_USAGE;

	if (load_result(&result, check->trace, &check->gate.analysis, &failure)) {
		result_judge(&result, &check->gate.gate);
		bool written = write_reports(check, &result, format_was_named);

		if (written)
			status = program_status && result.verdict != VERDICT_FAIL
			                 ? program_status
			                 : verdict_status(result.verdict);
		if (result.verdict != VERDICT_PASS || !written)
			name_kept_trace(check->trace);
		else if (!check->trace_pattern)
			unlink(check->trace);
	} else {
		cli_message("%s", failure.message);
	}
	result_free(&result);
	return status;
}

static int record_and_judge(struct check *check, char **program, bool format_was_named)
{
	struct record_outcome outcome;
	struct failure failure;

	if (!check->trace)
		check->trace = create_trace(program[0]);
	if (!check->trace)
		return EXIT_USAGE;
	check->record.output = check->trace;
	bool is_whole = record_run(&check->record, program, &outcome, &failure);

	if (!is_whole)
		cli_message("%s", failure.message);
	if (!outcome.has_run) {
		if (!check->trace_pattern)
			unlink(check->trace);
		return outcome.status == RECORD_FAILED ? EXIT_USAGE : outcome.status;
	}
	/* A trace that a full disk has cut short may still show a failure. */
	int status = judge(check, is_whole ? outcome.status : EXIT_USAGE, format_was_named);

	pass_on_interrupt(&outcome);
	return status;
}

static int run_check(const struct command *command, int argc, char **argv)
{
	struct check check = { .record = RECORD_OPTIONS_DEFAULT };
	struct cli_options cli = { 0 };
	int status = EXIT_USAGE;

	add_gate_options(&cli, &check.gate);
	add_output_options(&cli, &check.outputs);
	cli_add(&cli, option_table, &check);
	add_record_options(&cli, &check.record);
	cli_add(&cli, size_limit_option_table, &check.record);
	char **program = parse_recording(command, &cli, &check.record, argc, argv);

	check.record.only = check.gate.analysis.only;
	check.record.keeps_secrets = check.gate.analysis.keeps_secrets;
	/* Whole lines, so that the reports of parallel checks do not mix within one. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	name_trace(&check, command);
	bool format_was_named = check.outputs.list.count != 0;

	outputs_prepare(&check.outputs, command, &check.gate, program);
	if (!cli_value_of(&cli, "holders") && outputs_show_holders(&check.outputs))
		check.record.holders = HOLDERS_ALWAYS;
	if (gate_options_load(&check.gate))
		status = record_and_judge(&check, program, format_was_named);
	free(check.trace);
	outputs_free(&check.outputs);
	gate_options_free(&check.gate);
	return status;
}

const struct command check_command = {
	.name = "check",
	.summary = "Run a program, and fail if it leaks or damages the heap",
	.usage = "[OPTION...] [--] PROGRAM [ARG...]",
	.examples = "  heaptrace check -- make test\n"
		    "  heaptrace check --baseline=leaks.json --format=github ./app\n"
		    "  heaptrace check --max-peak=64M --format=junit:heap.%p.xml ./app\n",
	.runs_program = true,
	.run = run_check,
};
