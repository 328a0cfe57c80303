#include "host/replay/replay.h"

#include "host/replay/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct replayer {
	const struct replay_options *options;
	struct replay *replay;
	struct failure *failure;
	ARRAY(struct survey) surveys;
	struct feed_progress progress;
};

/* Of one pass over all the processes. */
struct measurement {
	uint64_t nanoseconds, peak_bytes;
	uint64_t latencies[LATENCY_BUCKETS];
};

static bool is_debug_heap(const char *allocator)
{
	return strcmp(allocator, REPLAY_DEBUG_HEAP) == 0;
}

static const char *library_of(const char *allocator)
{
	return is_debug_heap(allocator) || strcmp(allocator, REPLAY_SYSTEM) == 0 ? NULL : allocator;
}

static uint64_t machine_memory(void)
{
	uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	FILE *file = fopen("/sys/fs/cgroup/memory.max", "re"); /* a container's share */
	char text[32] = "";

	if (!file)
		return bytes;
	uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;

	fclose(file);
	return limit && limit < bytes ? limit : bytes;
}

static void add_survey(struct replayer *replayer, struct trace *trace, uint32_t process)
{
	struct survey survey = { .trace = trace,
		                 .process = process,
		                 .until = replayer->options->until };
	struct replay *replay = replayer->replay;

	survey_take(&survey);
	if (survey.until && !survey.reaches_until) {
		survey_free(&survey);
		return;
	}
	replay->process_count++;
	replay->operations += survey.operations;
	replay->thread_count += survey.threads.count;
	if (survey.peak_bytes > replay->peak_live_bytes)
		replay->peak_live_bytes = survey.peak_bytes;
	if (survey.operations || survey.errors.count)
		array_push(&replayer->surveys, survey);
	else
		survey_free(&survey);
}

static bool survey_trace(struct replayer *replayer, struct trace *trace)
{
	const struct replay_options *options = replayer->options;
	const struct trace_catalog *catalog = trace_catalog(trace);
	bool has_process = false;

	for (uint32_t id = 1; id < catalog->processes.count; id++) {
		if (options->pid && catalog->processes.items[id].pid != options->pid)
			continue;
		has_process = true;
		add_survey(replayer, trace, id);
	}
	if (options->pid && !has_process)
		return failure_set(replayer->failure, "the trace has no process %" PRIu64,
		                   options->pid);
	if (options->until && !replayer->surveys.count)
		return failure_set(replayer->failure, "the trace has no request %" PRIu64,
		                   options->until);
	if (replayer->replay->peak_live_bytes > machine_memory())
		return failure_set(replayer->failure,
		                   "the trace has %" PRIu64
		                   " MiB live at its peak, and this machine has "
		                   "only %" PRIu64 " MiB; --until replays a part",
		                   replayer->replay->peak_live_bytes >> 20, machine_memory() >> 20);
	return true;
}

static void note_failure(struct replay_run *run, const struct worker *worker, uint32_t process)
{
	struct failure reason;

	worker_explain(worker, &reason);
	run->failure = xstrdup(reason.message);
	run->failed_request = worker->area->stopped_request;
	run->failed_process = process;
}

static uint64_t error_key(uint32_t process, uint64_t ordinal)
{
	return (uint64_t)process << 40 | ordinal;
}

static void collect(struct replay_run *run, const struct worker *worker,
                    const struct survey *survey, struct measurement *measurement)
{
	struct shared_area *area = worker->area;
	uint64_t peak_bytes = worker_peak_bytes(worker);

	if (!run->library && area->served_by[0])
		run->library = xstrndup(area->served_by, sizeof area->served_by);
	measurement->nanoseconds += area->nanoseconds;
	if (peak_bytes > measurement->peak_bytes)
		measurement->peak_bytes = peak_bytes;
	for (size_t i = 0; i < LATENCY_BUCKETS; i++)
		measurement->latencies[i] += area->latencies[i];
	for (size_t i = 0; i < area->error_count; i++)
		*id_map_slot(&run->outcomes,
		             error_key(survey->process, survey->errors.items[i].ordinal)) =
			area_errors(area)[i].outcome % (OUTCOME_NOTICED + 1);
}

/* Runs each process in a worker of its own. False if one could not start. */
static bool run_pass(struct replayer *replayer, struct replay_run *run, enum run_kind kind,
                     struct measurement *measurement, struct replay_heap *heap)
{
	struct shared_area settings = { .on_debug_heap = is_debug_heap(run->allocator) };
	bool has_started = true;

	*measurement = (struct measurement){ 0 };
	for (size_t i = 0; i < replayer->surveys.count && has_started && !run->failure; i++) {
		const struct survey *survey = &replayer->surveys.items[i];
		struct worker worker;

		if (kind == RUN_ERRORS && !survey->errors.count)
			continue;
		feed_settings(&settings, survey, kind, replayer->options->is_serial);
		has_started = worker_start(&worker, replayer->options->worker,
		                           library_of(run->allocator), &settings,
		                           replayer->options->timeout_seconds, replayer->failure);
		bool has_run =
			has_started && feed_worker(&worker, survey, &replayer->progress, heap);

		if (has_run)
			collect(run, &worker, survey, measurement);
		if (has_started && !(has_run && worker_end(&worker)))
			note_failure(run, &worker, survey->process);
		worker_release(&worker);
	}
	return has_started;
}

static void rank_latencies(struct replay_run *run, const uint64_t *histogram)
{
	static const double fractions[LATENCY_RANKS] = { 0.5, 0.99, 0.999, 1 };
	uint64_t total = 0;
	uint64_t seen = 0;
	size_t rank = 0;

	for (size_t i = 0; i < LATENCY_BUCKETS; i++)
		total += histogram[i];
	for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
		seen += histogram[i];
		while (rank < LATENCY_RANKS && (double)seen >= fractions[rank] * (double)total)
			run->latency_ns[rank++] = latency_of_bucket(i);
	}
}

/* Each of these has a pass of its own, so that none disturbs the timed ones. */
static bool run_untimed_passes(struct replayer *replayer, struct replay_run *run)
{
	struct measurement measurement;

	if (replayer->options->verifies && !run_pass(replayer, run, RUN_VERIFY, &measurement, NULL))
		return false;
	if (!run_pass(replayer, run, RUN_ERRORS, &measurement, NULL))
		return false;
	if (!replayer->options->measures_latency)
		return true;
	bool has_run = run_pass(replayer, run, RUN_LATENCY, &measurement, NULL);

	rank_latencies(run, measurement.latencies);
	return has_run;
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* Sorts the values. */
static uint64_t median(uint64_t *values, size_t count)
{
	qsort(values, count, sizeof *values, by_value);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The allocators take turns, so that a busy spell of the machine does not fall on one. */
static bool time_runs(struct replayer *replayer)
{
	struct replay *replay = replayer->replay;
	size_t repeat = replayer->options->repeat;
	uint64_t *times = xcalloc(replay->runs.count * repeat, sizeof *times);
	uint64_t *peaks = xcalloc(replay->runs.count * repeat, sizeof *peaks);
	bool has_run = true;

	for (size_t turn = 0; has_run && turn < replay->runs.count * repeat; turn++) {
		size_t index = turn % replay->runs.count;
		struct measurement measurement;

		has_run = run_pass(replayer, &replay->runs.items[index], RUN_TIMED, &measurement,
		                   turn == 0 && replayer->options->until ? &replay->heap : NULL);
		times[index * repeat + turn / replay->runs.count] = measurement.nanoseconds;
		peaks[index * repeat + turn / replay->runs.count] = measurement.peak_bytes;
	}
	for (size_t i = 0; i < replay->runs.count; i++) {
		struct replay_run *run = &replay->runs.items[i];

		run->peak_rss_bytes = median(peaks + i * repeat, repeat);
		run->seconds = (double)median(times + i * repeat, repeat) / 1e9;
		run->fastest = (double)times[i * repeat] / 1e9;
		run->slowest = (double)times[(i + 1) * repeat - 1] / 1e9;
	}
	free(times);
	free(peaks);
	return has_run;
}

/* A misspelt name is refused now, not after the other allocators have had their time. */
static bool check_libraries(struct replayer *replayer)
{
	const struct replay_options *options = replayer->options;
	struct shared_area settings = { .lane_count = 1 };
	bool all_load = true;

	for (size_t i = 0; all_load && i < options->allocators.count; i++) {
		const char *allocator = options->allocators.items[i];
		struct worker worker;

		if (!library_of(allocator))
			continue;
		all_load = worker_start(&worker, options->worker, allocator, &settings,
		                        options->timeout_seconds, replayer->failure);
		worker_release(&worker);
	}
	return all_load;
}

static void estimate_work(struct replayer *replayer)
{
	const struct replay_options *options = replayer->options;
	uint64_t passes = options->repeat + options->verifies + options->measures_latency;
	uint64_t operations = passes * replayer->replay->operations;

	for (size_t i = 0; i < replayer->surveys.count; i++)
		if (replayer->surveys.items[i].errors.count)
			operations += replayer->surveys.items[i].operations;
	replayer->progress = (struct feed_progress){ options->on_progress, 0,
		                                     operations * options->allocators.count };
}

static int newest_first(const void *left, const void *right)
{
	const struct replay_block *a = left;
	const struct replay_block *b = right;

	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return by_value(&b->block.request, &a->block.request);
}

bool replay_trace(struct trace *trace, const struct replay_options *options, struct replay *replay,
                  struct failure *failure)
{
	struct replayer replayer = { .options = options, .replay = replay, .failure = failure };

	*replay = (struct replay){ 0 };
	if (trace_folding(trace))
		return failure_set(failure, "a replay needs every event. %s", trace_folding(trace));
	bool has_run = check_libraries(&replayer) && survey_trace(&replayer, trace);

	if (has_run)
		estimate_work(&replayer);
	for (size_t i = 0; has_run && i < options->allocators.count; i++) {
		array_push(&replay->runs,
		           (struct replay_run){ .allocator = options->allocators.items[i] });
		has_run = run_untimed_passes(&replayer, &replay->runs.items[i]);
	}
	has_run = has_run && time_runs(&replayer);
	if (replay->heap.blocks.count)
		qsort(replay->heap.blocks.items, replay->heap.blocks.count,
		      sizeof *replay->heap.blocks.items, newest_first);
	for (size_t i = 0; i < replayer.surveys.count; i++)
		survey_free(&replayer.surveys.items[i]);
	array_free(&replayer.surveys);
	return has_run;
}

void replay_free(struct replay *replay)
{
	for (size_t i = 0; i < replay->runs.count; i++) {
		free(replay->runs.items[i].library);
		free(replay->runs.items[i].failure);
		id_map_free(&replay->runs.items[i].outcomes);
	}
	array_free(&replay->runs);
	array_free(&replay->heap.blocks);
}

bool replay_has_failure(const struct replay *replay)
{
	for (size_t i = 0; i < replay->runs.count; i++)
		if (replay->runs.items[i].failure)
			return true;
	return false;
}

enum error_outcome replay_outcome(const struct replay_run *run, uint32_t process, uint64_t ordinal)
{
	const uint64_t *outcome = id_map_find(&run->outcomes, error_key(process, ordinal));

	return outcome ? (enum error_outcome) * outcome : OUTCOME_UNTRIED;
}
