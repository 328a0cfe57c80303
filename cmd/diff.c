#include "host/report/diff.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "commands.h"
#include "host/load/inputs.h"

struct diff_options {
	bool json;
	struct report_style style;
};

static const struct option_spec option_table[] = {
	{ "json", NULL, "print JSON", .set = cli_set_flag,
	  .offset = offsetof(struct diff_options, json) },
	{ "all", NULL, "leave no finding, frame or call site out of the text", .set = cli_set_flag,
	  .offset = offsetof(struct diff_options, style.shows_all) },
	{ 0 },
};

static int compare(const struct result *old, struct result *now, struct gate_options *gate,
                   const struct diff_options *options)
{
	for (size_t i = 0; i < old->incomplete.count; i++) {
		char *sentence = concat("In the old run: ", old->incomplete.items[i], NULL);

		result_add_gap(now, sentence);
		free(sentence);
	}
	baseline_add_result(&gate->baseline, old);
	gate->gate.baseline = &gate->baseline;
	result_judge(now, &gate->gate);
	progress_clear();
	if (options->json)
		write_diff_json(stdout, old, now);
	else
		write_diff_text(stdout, old, now, &options->style);
	return verdict_status(now->verdict);
}

static int run_diff(const struct command *command, int argc, char **argv)
{
	struct diff_options options = { .style.colour = wants_colour(stdout) };
	struct gate_options gate = { .analysis.wants_profile = true };
	struct cli_options cli = { 0 };
	struct result old = { 0 };
	struct result now = { 0 };
	struct failure failure;
	int status = EXIT_USAGE;

	cli_add(&cli, option_table, &options);
	add_gate_options(&cli, &gate);
	char **paths = cli_parse(command, &cli, argc, argv);

	if (countargv(paths) != 2)
		cli_usage_error(command, "expected two files, OLD and NEW");
	if (gate.baseline_files.count)
		cli_usage_error(command, "diff takes no --baseline: OLD is its baseline");
	if (gate_options_load(&gate)) {
		if (load_result(&old, paths[0], &gate.analysis, &failure) &&
		    load_result(&now, paths[1], &gate.analysis, &failure))
			status = compare(&old, &now, &gate, &options);
		else
			cli_message("%s", failure.message);
	}
	result_free(&now);
	result_free(&old);
	gate_options_free(&gate);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what is new, grown and fixed between two runs",
	.usage = "[OPTION...] OLD NEW",
	.examples = "  heaptrace diff trace.bin.old trace.bin\n"
		    "  heaptrace diff --json main.json branch.json\n",
	.run = run_diff,
};
