/* A result from stored totals is the same as one from the events, on seeded random runs. */
#include "support/random.h"
#include "support/shell.h"

#include "host/analysis/analyse.h"
#include "host/analysis/gate/gate.h"
#include "host/report/formats.h"
#include "host/trace/holders.h"
#include "host/trace/size_limit.h"

#include <sys/param.h>
#include <sys/stat.h>

enum {
	STACKS = 60,
	THREADS = 3,
	REQUEST_RANGE = 1024,
	AT_ONCE = 3,
	MOST_LIVE = 300,
	STEPS_PER_LOOK = 4000
};

struct process {
	struct trace_stream *stream;
	ARRAY(struct trace_block) live;
	uint64_t next_requests[THREADS], requests_taken, last_freed;
};

struct simulation {
	const char *path;
	uint64_t seed, steps, steps_per_process;
	uint64_t limit; /* or 0 */

	struct trace_writer *writer;
	struct process processes[AT_ONCE];
	uint64_t time_us, largest_size;
	uint32_t snapshots;
};

static uint64_t below(struct simulation *sim, uint64_t limit)
{
	return random_below(&sim->seed, limit);
}

static struct trace_event allocation(struct simulation *sim, struct process *process,
                                     uint32_t thread)
{
	uint64_t *next = &process->next_requests[thread - 1];

	if (*next % REQUEST_RANGE == 0)
		*next = REQUEST_RANGE * process->requests_taken++;
	struct trace_block block = { .request = ++*next,
		                     .address = 16 * (1 + below(sim, 1 << 30)),
		                     .size = below(sim, (uint64_t)1 << below(sim, 20)),
		                     .stack = (uint32_t)below(sim, STACKS),
		                     .call = below(sim, 9) ? CALL_MALLOC : CALL_NEW };

	array_push(&process->live, block);
	return (struct trace_event){ block,       sim->time_us, thread,
		                     block.stack, EVENT_ALLOC,  .call = block.call };
}

static void add_call(struct simulation *sim, struct process *process)
{
	uint32_t thread = 1 + (uint32_t)below(sim, THREADS);
	struct trace_event events[2];
	size_t count = 0;

	if (below(sim, 2 * MOST_LIVE) < process->live.count) {
		/* The young die first, so that some blocks outlive many folds. */
		size_t age = below(sim, 1 + below(sim, 1 + below(sim, process->live.count)));
		struct trace_block *block = &process->live.items[--process->live.count - age];

		events[count++] = (struct trace_event){ *block, sim->time_us, thread,
			                                .kind = EVENT_FREE, .call = CALL_FREE };
		process->last_freed = block->request;
		memmove(block, block + 1, age * sizeof *block);
	}
	if (!count || !below(sim, 4))
		events[count++] = allocation(sim, process, thread);
	events[0].resized = events[1].resized = count == 2;
	trace_stream_events(process->stream, events, count);
}

static void add_note(struct simulation *sim, struct process *process, struct trace_note note)
{
	trace_stream_note(process->stream, 1, sim->time_us, &note);
}

static void add_scan(struct simulation *sim, struct process *process, uint32_t snapshot)
{
	ARRAY(uint64_t) lost = { 0 };
	uint64_t one_in = 2 + below(sim, 400);

	add_note(sim, process, (struct trace_note){ NOTE_SCAN_BEGIN, .scan = { snapshot } });
	for (size_t i = 0; i < process->live.count; i++) {
		if (below(sim, one_in))
			continue;
		trace_stream_lost(process->stream, 1, sim->time_us, &process->live.items[i],
		                  below(sim, 2));
		array_push(&lost, process->live.items[i].request);
	}
	for (size_t i = 0; i < lost.count; i += 2)
		add_note(sim, process,
		         (struct trace_note){
				 NOTE_LINK,
				 .link = { lost.items[i], lost.items[below(sim, lost.count)] } });
	if (below(sim, 8))
		add_note(sim, process, (struct trace_note){ NOTE_SCAN_END, .scan = { snapshot } });
	array_free(&lost);
}

static void add_rare_thing(struct simulation *sim, struct process *process)
{
	static const char *const tests[] = { NULL, "first", "second", "third" };
	uint64_t choice = below(sim, 8);

	if (choice == 0)
		add_note(sim, process,
		         (struct trace_note){ NOTE_ERROR,
		                              .error = { .kind = ERROR_DOUBLE_FREE,
		                                         .request = process->last_freed,
		                                         .stack = (uint32_t)below(sim, STACKS) } });
	else if (choice == 1)
		add_note(sim, process, (struct trace_note){ NOTE_FAILED, .failed = { .size = 8 } });
	else if (choice == 2)
		trace_stream_flush(process->stream);
	else
		trace_stream_test(process->stream, FRAMEWORK_NONE,
		                  tests[below(sim, COUNT_OF(tests))]);
}

static void end_process(struct simulation *sim, struct process *process)
{
	static const enum process_ending endings[] = { ENDING_EXIT, ENDING_EXIT, ENDING_EXIT,
		                                       ENDING_EXEC, ENDING_VANISHED };
	enum process_ending ending = endings[below(sim, COUNT_OF(endings))];

	if (ending == ENDING_EXIT)
		add_scan(sim, process, 0);
	/* A thread that the scan could not stop. */
	for (int i = below(sim, 6) ? 0 : 100; i; i--)
		add_call(sim, process);
	trace_stream_end(process->stream,
	                 &(struct trace_process){ .ending = ending, .end_us = sim->time_us });
	array_free(&process->live);
	*process = (struct process){ 0 };
}

/* A fold may be at any point of its work meanwhile. */
static void look_at_file(struct simulation *sim)
{
	struct failure failure;
	struct trace *trace = trace_open(sim->path, &failure);

	assert_non_null(trace);
	assert_contains(trace_damage(trace), "still being written");
	trace_close(trace);
}

static void note_size(struct simulation *sim)
{
	struct stat info;

	assert_int_equal(stat(sim->path, &info), 0);
	sim->largest_size = MAX(sim->largest_size, (uint64_t)info.st_size);
}

static void take_step(struct simulation *sim, uint64_t step)
{
	struct process *process = &sim->processes[below(sim, AT_ONCE)];

	sim->time_us += below(sim, 50) ? 0 : 1000;
	if (!process->stream)
		process->stream = trace_stream_begin(
			sim->writer, &(struct trace_process){ .pid = (uint32_t)step + 1,
		                                              .start_us = sim->time_us });
	add_call(sim, process);
	if (!below(sim, 500))
		add_rare_thing(sim, process);
	if (step % (sim->steps / 5) == sim->steps / 10)
		add_scan(sim, process, ++sim->snapshots);
	if (!below(sim, sim->steps_per_process))
		end_process(sim, process);
	if (sim->limit && step % STEPS_PER_LOOK == 0)
		look_at_file(sim);
	if (sim->limit && step % 100 == 0)
		note_size(sim);
}

/* Returns the largest size that the file was seen to have. */
static uint64_t write_run(struct simulation sim)
{
	struct failure failure;

	sim.writer = trace_writer_open(sim.path, &failure);
	assert_non_null(sim.writer);
	assert_true(!sim.limit || trace_writer_limit_size(sim.writer, sim.limit, &failure));
	for (uint32_t i = 1; i < STACKS; i++)
		trace_add_stack(sim.writer, trace_add_frame(sim.writer, 0, i, NULL), i / 2);
	for (uint64_t step = 0; step < sim.steps; step++)
		take_step(&sim, step);
	for (size_t i = 0; i < AT_ONCE; i++)
		if (sim.processes[i].stream)
			end_process(&sim, &sim.processes[i]);
	assert_true(trace_writer_close(sim.writer, &failure));
	note_size(&sim);
	return sim.largest_size;
}

struct view {
	bool reads_events, shows_profile;
	struct window_bound since, until;
};

/* The JSON report, or why there is none. The caller frees it. */
static char *report(const char *path, struct view view)
{
	struct failure failure;
	struct trace *trace = trace_open(path, &failure);
	struct time_window window = { .since = view.since, .until = view.until };
	struct result result = { .window = view.since.is_set ? &window : NULL };
	char *text;
	size_t size;

	assert_non_null(trace);
	analyse_trace(&result, trace,
	              &(struct analysis_options){ .window = result.window ? &window : NULL,
	                                          .wants_profile = view.reads_events ||
	                                                           view.shows_profile });
	assert_null(trace_damage(trace));
	trace_close(trace);
	result_judge(&result, &(struct gate){ 0 });
	/* This one goes by samples, which a fold takes elsewhere. */
	for (size_t i = 0; i < result.profile.sites.count; i++)
		result.profile.sites.items[i].measures[MEASURE_GROWTH] = 0;
	FILE *out = open_memstream(&text, &size);

	if (result.window && !time_window_finish(&window, &failure))
		fputs(failure.message, out);
	else
		write_json(out, &result,
		           &(struct report_style){ .top = view.shows_profile ? STACKS : 0 });
	fclose(out);
	result_free(&result);
	time_window_free(&window);
	return text;
}

static void assert_same(char *one, char *other)
{
	size_t at = 0;

	while (one[at] && one[at] == other[at])
		at++;
	if (one[at] != other[at])
		fail_msg("the reports differ:\n%.600s\n-- and --\n%.600s", one + at - MIN(at, 300),
		         other + at - MIN(at, 300));
	free(one);
	free(other);
}

static void assert_same_in_both(struct view view)
{
	assert_same(report("whole.bin", view), report("folded.bin", view));
}

static size_t count_digests(const char *path, enum digest_kind kind, bool is_bare)
{
	struct failure failure;
	struct trace *trace = trace_open(path, &failure);
	const struct trace_catalog *catalog = trace_catalog(trace);
	size_t count = 0;

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_digest *digest = &catalog->processes.items[id].digests[kind];

		count += digest->is_present && digest->is_bare == is_bare;
	}
	trace_close(trace);
	return count;
}

static void a_verdict_from_digests_is_that_from_events(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 10; seed++) {
		write_run(
			(struct simulation){ "whole.bin", seed, 20000, .steps_per_process = 1000 });
		assert_true(count_digests("whole.bin", DIGEST_VERDICT, false) >= 5);
		assert_same(report("whole.bin", (struct view){ 0 }),
		            report("whole.bin", (struct view){ .reads_events = true }));
	}
}

static void a_folded_trace_gives_the_same_results_within_its_size(void **state)
{
	const uint64_t limit = 2 * TRACE_SMALLEST_LIMIT;

	(void)state;
	for (uint64_t seed = 0; seed < 5; seed++) {
		uint64_t steps = 40000 * (seed + 1);

		assert_true(write_run((struct simulation){ "whole.bin", seed, steps,
		                                           .steps_per_process = steps / 2 }) >
		            limit);
		assert_in_range(write_run((struct simulation){ "folded.bin", seed, steps, steps / 2,
		                                               .limit = limit }),
		                limit / 2, limit);
		assert_same_in_both((struct view){ 0 });
		assert_same_in_both((struct view){ .shows_profile = true });
		assert_same_in_both(
			(struct view){ .since = { true, .snapshot = 1 + (uint32_t)seed } });
		assert_same_in_both((struct view){ .since = { true, .ms = 100 },
		                                   .until = { true, .ms = 1000000 } });
		char *refusal =
			report("folded.bin", (struct view){ .since = { true, .ms = 1 },
		                                            .until = { true, .snapshot = 1 } });

		assert_contains(refusal, "needs events that --max-trace-size has folded");
		free(refusal);
	}
}

static void many_ended_processes_keep_only_their_verdicts(void **state)
{
	struct simulation sim = { "whole.bin", 1, 150000, .steps_per_process = 1500 };

	(void)state;
	write_run(sim);
	sim.path = "folded.bin";
	sim.limit = 4 * TRACE_SMALLEST_LIMIT;
	assert_true(write_run(sim) <= sim.limit);
	assert_true(count_digests("folded.bin", DIGEST_FOLDED, true) > 10);
	assert_same_in_both((struct view){ 0 });
	assert_contains(run_expecting(1, "heaptrace report --top=1 folded.bin").err,
	                "the profile lacks");
	assert_one_line(run_expecting(2, "heaptrace report --since=0.1s folded.bin").err, "folded");
}

static void holders_of_many_snapshots_are_thinned(void **state)
{
	enum {
		SNAPSHOTS = 2000
	};
	struct failure failure;
	struct simulation sim = { .writer = trace_writer_open("folded.bin", &failure) };
	struct trace_holder paths[20];

	(void)state;
	assert_true(trace_writer_limit_size(sim.writer, TRACE_SMALLEST_LIMIT, &failure));
	for (uint32_t i = 1; i < STACKS; i++)
		trace_add_stack(sim.writer, trace_add_frame(sim.writer, 0, i, NULL), 0);
	sim.processes[0].stream = trace_stream_begin(sim.writer, &(struct trace_process){ 0 });
	for (uint32_t snapshot = 1; snapshot <= SNAPSHOTS; snapshot++) {
		for (size_t i = 0; i < COUNT_OF(paths); i++)
			paths[i] = (struct trace_holder){ .bytes = below(&sim, 1 << 30),
				                          .root = "root" };
		trace_add_holders(
			sim.writer, 1,
			&(struct trace_holders){ snapshot, .bytes = 1 << 30,
		                                 .paths = { paths, .count = COUNT_OF(paths) } });
		add_call(&sim, &sim.processes[0]);
		trace_stream_flush(sim.processes[0].stream);
	}
	end_process(&sim, &sim.processes[0]);
	assert_true(trace_writer_close(sim.writer, &failure));
	struct trace *trace = trace_open("folded.bin", &failure);
	const struct trace_process *process = &trace_catalog(trace)->processes.items[1];

	assert_null(trace_damage(trace));
	assert_in_range(process->holders.count, 10, SNAPSHOTS / 4);
	assert_int_equal(process->holders.items[0].snapshot, 1);
	assert_int_equal(process->holders.items[process->holders.count - 1].snapshot, SNAPSHOTS);
	trace_close(trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_verdict_from_digests_is_that_from_events),
		scratch_test(a_folded_trace_gives_the_same_results_within_its_size),
		scratch_test(many_ended_processes_keep_only_their_verdicts),
		scratch_test(holders_of_many_snapshots_are_thinned),
	};

	return cmocka_run_group_tests_name("digest", tests, NULL, NULL);
}
