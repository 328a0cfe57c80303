#include "cli/outputs.h"
#include "cli/progress.h"
#include "cli/window_options.h"
#include "commands.h"
#include "host/load/inputs.h"

static bool load_all(struct result *result, char *const paths[], struct analysis_options options,
                     struct time_window *window)
{
	size_t count = (size_t)countargv(paths);
	struct failure failure;

	if (window->since.is_set || window->until.is_set)
		result->window = options.window = window;
	if (count > 1)
		options.on_progress = NULL;
	for (size_t i = 0; paths[i]; i++) {
		progress_show("Reading files", i, count);
		if (!load_result(result, paths[i], &options, &failure)) {
			cli_message("%s", failure.message);
			return false;
		}
	}
	if (options.window && !time_window_finish(window, &failure)) {
		cli_message("%s", failure.message);
		return false;
	}
	return true;
}

static int run_report(const struct command *command, int argc, char **argv)
{
	static char *const default_paths[] = { "trace.bin", NULL };
	struct gate_options gate = { 0 };
	struct outputs outputs = { 0 };
	struct time_window window = { 0 };
	struct cli_options cli = { 0 };
	struct result result = { 0 };
	int status = EXIT_USAGE;

	add_output_options(&cli, &outputs);
	add_window_options(&cli, &window);
	add_gate_options(&cli, &gate);
	char *const *paths = cli_parse(command, &cli, argc, argv);

	if (!*paths)
		paths = default_paths;
	outputs_prepare(&outputs, command, &gate, paths);
	if (gate_options_load(&gate) && load_all(&result, paths, gate.analysis, &window)) {
		result_judge(&result, &gate.gate);
		if (outputs_write(&outputs, &result, stdout))
			status = verdict_status(result.verdict);
	}
	result_free(&result);
	time_window_free(&window);
	outputs_free(&outputs);
	gate_options_free(&gate);
	return status;
}

const struct command report_command = {
	.name = "report",
	.summary = "Name the leaks and heap errors in traces, and give a verdict",
	.usage = "[OPTION...] [FILE...]",
	.examples = "  heaptrace report                       reads trace.bin\n"
		    "  heaptrace report --top=10              shows where the memory goes\n"
		    "  heaptrace report --json shard*.bin     merges traces or JSON reports\n"
		    "  heaptrace report --baseline=leaks.json --format=text "
		    "--format=sarif:heap.sarif\n",
	.run = run_report,
};
