#include "host/sweep/sweep.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/record_options.h"
#include "commands.h"
#include "host/report/wording.h"
#include "host/util/shell_words.h"
#include "shared/base/number.h"

#include <sched.h>

enum {
	MAX_JOBS = 512
};

/* record's options, with a note of each for the commands that repeat a run. */
struct noted_options {
	struct cli_group group;
	char *words;
};

static const struct cli_option sweep_options[] = {
	{ "jobs", 'j', "N", "runs at a time (one per processor)" },
	{ "timeout", 0, "SECONDS", "a longer run hangs (10 times the clean run, at least 5)" },
	{ 0 },
};

static const char *set_option(void *settings, const char *name, const char *value)
{
	struct sweep_options *options = settings;
	uint64_t jobs;
	char *end;

	if (strcmp(name, "timeout") == 0) {
		options->timeout_seconds = strtod(value, &end);
		return !*end && options->timeout_seconds > 0 ? NULL : "seconds, above 0";
	}
	if (!parse_count(value, &jobs) || !jobs || jobs > MAX_JOBS)
		return "a number from 1 to 512";
	options->jobs = (unsigned)jobs;
	return NULL;
}

static const char *set_and_note(void *settings, const char *name, const char *value)
{
	struct noted_options *noted = settings;
	char *option = concat("--", name, value ? "=" : NULL, value, NULL);
	char *quoted = shell_words((const char *const *)&option, 1);

	noted->words = reconcat(noted->words, noted->words, " ", quoted, NULL);
	free(quoted);
	free(option);
	return noted->group.set(noted->group.settings, name, value);
}

static unsigned processor_count(void)
{
	cpu_set_t usable;

	return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (unsigned)CPU_COUNT(&usable) : 1;
}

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
		                         .jobs = processor_count(),
		                         .on_progress = show_progress };
	const struct heap_options *heap = &options.record.heap;
	struct noted_options noted = { record_option_group(&options.record), xstrdup("") };
	struct gate_options gate = { 0 };
	struct outputs outputs = { 0 };
	struct cli_group groups[] = { { sweep_options, set_option, &options },
		                      output_option_group(&outputs),
		                      gate_option_group(&gate),
		                      { noted.group.options, set_and_note, &noted } };
	char **program = cli_parse(command, groups, COUNT_OF(groups), argc, argv);
	int status = EXIT_USAGE;

	if (!*program)
		cli_usage_error(command, "no program given");
	if (heap->fail_at || heap->fail_stack || heap->break_at)
		cli_usage_error(command,
		                "--fail-at, --fail-stack and --break are for a single run");
	outputs_prepare(&outputs, command, &gate, program);
	if (gate_options_load(&gate)) {
		options.analysis = gate.analysis;
		options.record_words = noted.words;
		status = sweep_and_judge(&options, program, &gate.gate, &outputs);
	}
	free(noted.words);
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
