#include "cli/outputs.h"
#include "cli/progress.h"
#include "commands.h"
#include "host/report/replay_output.h"
#include "shared/base/number.h"

#include <libgen.h>

enum {
	MAX_REPEAT = 1000
};

struct settings {
	struct replay_options replay;
	const char *mode; /* the allocator that --mode names, or NULL */
	bool json;
	struct report_style style;
};

static const struct cli_option options[] = {
	{ "mode", 0, "MODE", "debug (the default): the debug heap; release: the system's malloc" },
	{ "allocator", 0, "LIB",
	  "a shared library's name or path, system or debug; repeat to compare" },
	{ "repeat", 0, "N", "time N runs, and give their median and spread" },
	{ "latency", 0, NULL, "also give the percentiles of single calls' times" },
	{ "verify", 0, NULL, "check the allocator: alignment, overlap, zeroes and contents" },
	{ "serial", 0, NULL, "make all calls in one thread, in the recorded order" },
	{ "until", 0, "REQUEST", "stop after that allocation, and show the heap" },
	{ "process", 0, "PID", "replay only that process" },
	{ "json", 0, NULL, "print JSON" },
	{ "all", 0, NULL, "leave no finding, frame or block out of the text" },
	{ 0 },
};

static const char *set_mode(struct settings *settings, const char *value)
{
	bool is_debug = strcmp(value, mode_name(MODE_DEBUG)) == 0;

	settings->mode = is_debug ? REPLAY_DEBUG_HEAP : REPLAY_SYSTEM;
	return is_debug || strcmp(value, mode_name(MODE_RELEASE)) == 0 ? NULL : "debug or release";
}

static const char *set_option(void *context, const char *name, const char *value)
{
	struct settings *settings = context;
	struct replay_options *replay = &settings->replay;

	if (strcmp(name, "mode") == 0)
		return set_mode(settings, value);
	if (strcmp(name, "allocator") == 0) {
		array_push(&replay->allocators, value);
		return *value ? NULL : "a library's name or path";
	}
	if (strcmp(name, "repeat") == 0)
		return parse_count(value, &replay->repeat) && replay->repeat &&
		                       replay->repeat <= MAX_REPEAT
		               ? NULL
		               : "a number from 1 to 1000";
	if (strcmp(name, "until") == 0)
		return parse_count(value, &replay->until) && replay->until ? NULL : "a request ID";
	if (strcmp(name, "process") == 0)
		return parse_count(value, &replay->pid) && replay->pid ? NULL : "a process ID";
	replay->measures_latency |= strcmp(name, "latency") == 0;
	replay->verifies |= strcmp(name, "verify") == 0;
	replay->is_serial |= strcmp(name, "serial") == 0;
	settings->json |= strcmp(name, "json") == 0;
	settings->style.shows_all |= strcmp(name, "all") == 0;
	return NULL;
}

/* Beside named allocators, --mode=debug adds the debug heap to the comparison. */
static void choose_allocators(struct settings *settings)
{
	struct replay_options *replay = &settings->replay;
	const char *mode = settings->mode;

	if (!replay->allocators.count || (mode && strcmp(mode, REPLAY_DEBUG_HEAP) == 0))
		array_push(&replay->allocators, mode ? mode : REPLAY_DEBUG_HEAP);
}

static char *find_worker(void)
{
	char *self = lrealpath("/proc/self/exe");
	char *path = concat(dirname(self), "/../libexec/heaptrace/heaptrace-replay", NULL);

	free(self);
	return path;
}

static void show_progress(uint64_t done, uint64_t total)
{
	progress_show("Replaying", done, total);
}

static int show(struct trace *trace, const struct replay *replay, const struct settings *settings,
                struct gate_options *gate)
{
	struct replay_view view = { .catalog = trace_catalog(trace),
		                    .options = &settings->replay,
		                    .replay = replay };

	gate->analysis.on_error = replay_view_add_error;
	gate->analysis.context = &view;
	analyse_trace(&view.result, trace, &gate->analysis);
	result_judge(&view.result, &gate->gate);
	if (replay_has_failure(replay))
		view.result.verdict = VERDICT_FAIL;
	progress_clear();
	if (settings->json)
		write_replay_json(stdout, &view);
	else
		write_replay_text(stdout, &view, &settings->style);
	int status = verdict_status(view.result.verdict);

	gate->analysis.context = NULL;
	replay_view_free(&view);
	return status;
}

static int replay_file(const char *path, const struct settings *settings, struct gate_options *gate)
{
	struct failure failure;
	struct trace *trace = trace_open(path, &failure);
	struct replay replay = { 0 };
	int status = EXIT_USAGE;

	if (trace && replay_trace(trace, &settings->replay, &replay, &failure)) {
		status = show(trace, &replay, settings, gate);
	} else {
		progress_clear();
		cli_message("%s", failure.message);
	}
	replay_free(&replay);
	if (trace)
		trace_close(trace);
	return status;
}

static int run_replay(const struct command *command, int argc, char **argv)
{
	struct settings settings = { .replay = { .repeat = 1, .on_progress = show_progress },
		                     .style.colour = wants_colour(stdout) };
	struct gate_options gate = { 0 };
	struct cli_group groups[] = { { options, set_option, &settings },
		                      gate_option_group(&gate) };
	char **paths = cli_parse(command, groups, COUNT_OF(groups), argc, argv);
	int status = EXIT_USAGE;

	if (countargv(paths) > 1)
		cli_usage_error(command, "expected one trace, not also '%s'", paths[1]);
	char *worker = find_worker();

	settings.replay.worker = worker;
	choose_allocators(&settings);
	if (gate_options_load(&gate))
		status = replay_file(*paths ? *paths : "trace.bin", &settings, &gate);
	gate_options_free(&gate);
	array_free(&settings.replay.allocators);
	free(worker);
	return status;
}

const struct command replay_command = {
	.name = "replay",
	.summary = "Make a trace's calls again, on the debug heap or any allocator",
	.usage = "[OPTION...] [FILE]",
	.examples =
		"  heaptrace replay trace.bin --mode=debug      catches the errors again\n"
		"  heaptrace replay --allocator=system --allocator=libjemalloc.so.2 --repeat=5\n"
		"  heaptrace replay --allocator=./mine.so --verify\n",
	.run = run_replay,
};
