#include "host/sweep/sweep.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/record_options.h"
#include "commands.h"
#include "host/report/wording.h"
#include "host/util/worker_thread.h"
#include "shared/base/number.h"

enum {
	MAX_JOBS = 512
};

static const char *set_jobs(void *jobs, const char *value)
{
	uint64_t number;

	if (!parse_positive(value, &number) || number > MAX_JOBS)
		return "a number from 1 to 512";
	*(unsigned *)jobs = (unsigned)number;
	return NULL;
}

static const struct option_spec option_table[] = {
	{ "jobs", "N", "runs at a time (one per processor)", .set = set_jobs,
	  .offset = offsetof(struct sweep_options, jobs), .letter = 'j' },
	{ "timeout", "SECONDS", "a longer run hangs (10 times the clean run, at least 5)",
	  .set = cli_set_seconds, .offset = offsetof(struct sweep_options, timeout_seconds) },
	{ 0 },
};

static void show_progress(uint64_t done, uint64_t total)
{
	progress_show("Failing allocations", done, total);
}

static void print_tally(const struct sweep_tally *tally)
{
	cli_message("made %s of %s fail: %s handled, %s not",
	            number_phrase(tally->handled + tally->faulty).text,
	            count_phrase(tally->stacks, "allocation stack").text,
	            number_phrase(tally->handled).text, number_phrase(tally->faulty).text);
	if (tally->clean_findings)
		cli_message("left out %s of the clean run; see 'heaptrace check'",
		            count_phrase(tally->clean_findings, "finding").text);
}

static int sweep_and_judge(const struct sweep_options *options, char **program,
                           const struct gate *gate, const struct outputs *outputs)
{
	struct result result = { 0 };
	struct sweep_tally tally = { 0 };
	struct failure failure;
	int status = EXIT_USAGE;

	if (sweep_run(options, program, &result, &tally, &failure)) {
		print_tally(&tally);
		result_judge(&result, gate);
		if (outputs_write(outputs, &result, stdout))
			status = verdict_status(result.verdict);
	} else {
		cli_message("%s", failure.message);
	}
	result_free(&result);
	return status;
}

static int run_sweep(const struct command *command, int argc, char **argv)
{
	struct sweep_options options = { .record = RECORD_OPTIONS_DEFAULT,
		                         .jobs = usable_processors(),
		                         .on_progress = show_progress };
	const struct heap_options *heap = &options.record.heap;
	char *record_words = xstrdup("");
	struct gate_options gate = { 0 };
	struct outputs outputs = { 0 };
	struct cli_options cli = { 0 };
	int status = EXIT_USAGE;

	cli_add(&cli, option_table, &options);
	add_output_options(&cli, &outputs);
	add_gate_options(&cli, &gate);
	/* The command that repeats a run needs record's options as they were given. */
	cli.echo = &record_words;
	add_record_options(&cli, &options.record);
	char **program = parse_recording(command, &cli, &options.record, argc, argv);

	options.record.only = gate.analysis.only;
	options.record.keeps_secrets = gate.analysis.keeps_secrets;
	if (heap->fail_at || heap->fail_stack || heap->break_at)
		cli_usage_error(command,
		                "--fail-at, --fail-stack and --break are for a single run");
	outputs_prepare(&outputs, command, &gate, program);
	if (gate_options_load(&gate)) {
		options.analysis = gate.analysis;
		options.record_words = record_words;
		status = sweep_and_judge(&options, program, &gate.gate, &outputs);
	}
	free(record_words);
	outputs_free(&outputs);
	gate_options_free(&gate);
	return status;
}

const struct command sweep_command = {
	.name = "sweep",
	.summary = "Run a program many times, and fail another allocation each time",
	.usage = "[OPTION...] [--] PROGRAM [ARG...]",
	.examples = "  heaptrace sweep ./app\n"
		    "  heaptrace sweep --jobs=1 --timeout=30 --json ./app input.txt\n",
	.runs_program = true,
	.run = run_sweep,
};
