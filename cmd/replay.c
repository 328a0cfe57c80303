#include "cli/outputs.h"
#include "cli/progress.h"
#include "commands.h"
#include "host/report/replay_output.h"
#include "host/util/installed_path.h"
#include "shared/base/number.h"

enum {
	MAX_REPEAT = 1000
};

struct settings {
	struct replay_options replay;
	const char *mode; /* the allocator that --mode names, or NULL */
	bool json;
	struct report_style style;
};

static const char *set_mode(void *allocator, const char *value)
{
	enum heap_mode mode = MODE_DEBUG;
	const char *expected = cli_set_mode(&mode, value);

	*(const char **)allocator = mode == MODE_DEBUG ? REPLAY_DEBUG_HEAP : REPLAY_SYSTEM;
	return expected;
}

static const char *add_allocator(void *allocators, const char *value)
{
	array_push((text_array *)allocators, value);
	return *value ? NULL : "a library's name or path";
}

static const char *set_repeat(void *target, const char *value)
{
	uint64_t *repeat = target;

	return parse_positive(value, repeat) && *repeat <= MAX_REPEAT ? NULL
	                                                              : "a number from 1 to 1000";
}

static const char *set_request(void *request, const char *value)
{
	return parse_positive(value, request) ? NULL : "a request ID";
}

static const char *set_pid(void *pid, const char *value)
{
	return parse_positive(value, pid) ? NULL : "a process ID";
}

static const struct option_spec option_table[] = {
	{ "mode", "MODE", "debug (the default): the debug heap; release: the system's malloc",
	  .set = set_mode, .offset = offsetof(struct settings, mode), .choice = cli_mode_choice },
	{ "allocator", "LIB", "a shared library's name or path, system or debug; repeat to compare",
	  .set = add_allocator, .offset = offsetof(struct settings, replay.allocators),
	  .completion = COMPLETE_FILE },
	{ "repeat", "N", "time N runs, and give their median and spread", .set = set_repeat,
	  .offset = offsetof(struct settings, replay.repeat) },
	{ "latency", NULL, "also give the percentiles of single calls' times", .set = cli_set_flag,
	  .offset = offsetof(struct settings, replay.measures_latency) },
	{ "verify", NULL, "check the allocator: alignment, overlap, zeroes and contents",
	  .set = cli_set_flag, .offset = offsetof(struct settings, replay.verifies) },
	{ "serial", NULL, "make all calls in one thread, in the recorded order",
	  .set = cli_set_flag, .offset = offsetof(struct settings, replay.is_serial) },
	{ "until", "REQUEST", "stop after that allocation, and show the heap", .set = set_request,
	  .offset = offsetof(struct settings, replay.until) },
	{ "process", "PID", "replay only that process", .set = set_pid,
	  .offset = offsetof(struct settings, replay.pid) },
	{ "timeout", "SECONDS", "an allocator that makes no progress for so long hangs (10)",
	  .set = cli_set_seconds, .offset = offsetof(struct settings, replay.timeout_seconds) },
	{ "json", NULL, "print JSON", .set = cli_set_flag,
	  .offset = offsetof(struct settings, json) },
	{ "all", NULL, "leave no finding, frame or block out of the text", .set = cli_set_flag,
	  .offset = offsetof(struct settings, style.shows_all) },
	{ 0 },
};

/* Beside named allocators, --mode=debug adds the debug heap to the comparison. */
static void choose_allocators(struct settings *settings)
{
	struct replay_options *replay = &settings->replay;
	const char *mode = settings->mode;

	if (!replay->allocators.count || (mode && strcmp(mode, REPLAY_DEBUG_HEAP) == 0))
		array_push(&replay->allocators, mode ? mode : REPLAY_DEBUG_HEAP);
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
	struct settings settings = {
		.replay = { .repeat = 1, .timeout_seconds = 10, .on_progress = show_progress },
		.style.colour = wants_colour(stdout)
	};
	struct gate_options gate = { 0 };
	struct cli_options cli = { 0 };
	int status = EXIT_USAGE;

	cli_add(&cli, option_table, &settings);
	add_gate_options(&cli, &gate);
	char **paths = cli_parse(command, &cli, argc, argv);

	if (countargv(paths) > 1)
		cli_usage_error(command, "expected one trace, not also '%s'", paths[1]);
	char *worker = installed_path("libexec/heaptrace/heaptrace-replay");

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
