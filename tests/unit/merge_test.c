/* The recorder's merge: calls dealt out among rings must come back in the order they were made. */
#include "support/random.h"
#include "support/shell.h"

#include "host/record/drain.h"
#include "host/record/drain_round.h"
#include "host/trace/reader.h"
#include "host/trace/writer.h"

enum {
	MAX_THREADS = 9,
	ADDRESSES = 8, /* so few that threads keep reusing each other's */
	CALLS = 3000,
	BUSY_PROCESSES = 6
};

struct recording {
	struct recorder recorder;
	struct process process;
	uint64_t stamp, request;
	struct trace_block live[ADDRESSES];
	ARRAY(struct trace_event) expected;
	ARRAY(uint64_t) stamps; /* of each expected event */
};

static struct trace_writer *open_writer(void)
{
	struct failure failure;
	struct trace_writer *writer = trace_writer_open("trace.bin", &failure);

	assert_non_null(writer);
	return writer;
}

static struct recording *begin_in(struct trace_writer *writer, enum heap_mode mode,
                                  uint32_t threads)
{
	struct recording *recording = xcalloc(1, sizeof *recording);
	struct process *process = &recording->process;

	recording->recorder.writer = writer;
	process->phase = PHASE_RUNNING;
	address_map_init(&process->blocks, threads % 2);
	process->info = (struct trace_process){
		.pid = 7, .mode = mode, .executable = "app", .ending = ENDING_EXIT
	};
	process->stream = trace_stream_begin(recording->recorder.writer, &process->info);
	for (uint32_t i = 0; i < threads; i++) {
		struct ring_reader reader = { .ring = aligned_alloc(_Alignof(struct ring),
			                                            sizeof(struct ring)),
			                      .thread = i + 1 };

		assert_non_null(reader.ring);
		memset(reader.ring, 0, offsetof(struct ring, reply));
		reader.ring->mask = RING_ENTRIES / (1 + i % 2 * 7) - 1;
		/* Positions soon wrap around, and with them the place in the ring. */
		reader.ring->head = reader.ring->tail = reader.tail = UINT32_MAX - 10 * i;
		array_push(&process->sources, reader);
	}
	return recording;
}

static struct recording *begin(enum heap_mode mode, uint32_t threads)
{
	return begin_in(open_writer(), mode, threads);
}

static struct ring *ring_of(const struct recording *recording, uint32_t thread)
{
	return recording->process.sources.items[thread - 1].ring;
}

static void log_event(struct recording *recording, struct trace_event event)
{
	struct ring *ring = ring_of(recording, event.thread);
	bool is_free = event.kind == EVENT_FREE;
	bool has_only_address = is_free && recording->process.info.mode == MODE_RELEASE;
	uint64_t tag = LOG_TAG(is_free ? LOG_FREE : LOG_ALLOC, event.call, 0);
	struct log_entry entry =
		log_entry(tag | (is_free && event.resized ? LOG_IS_RESIZED : 0),
	                  event.block.address, has_only_address ? 0 : event.block.size,
	                  has_only_address ? 0 : event.block.request, 0);

	entry.stamp = recording->stamp;
	ring->entries[ring->head++ & ring->mask] = entry;
	array_push(&recording->expected, event);
	array_push(&recording->stamps, entry.stamp);
}

/* A malloc, a free or a realloc. The last is two entries with one stamp. */
static void make_call(struct recording *recording, uint32_t thread, uint64_t *seed)
{
	size_t slot = random_below(seed, ADDRESSES);
	struct trace_block *block = &recording->live[slot];
	bool frees = block->request;
	bool resizes = frees && !random_below(seed, 4);
	struct trace_event event = { .thread = thread, .resized = resizes };

	recording->stamp += 1 + random_below(seed, 3);
	if (frees) {
		event.block = *block;
		event.kind = EVENT_FREE;
		event.call = resizes ? CALL_REALLOC : CALL_FREE;
		log_event(recording, event);
		block->request = 0;
	}
	if (!frees || resizes) {
		*block = (struct trace_block){ .request = ++recording->request,
			                       .address = 0x10000 + 0x100 * slot,
			                       .size = random_below(seed, 0x80) };
		event.block = *block;
		event.kind = EVENT_ALLOC;
		event.call = resizes ? CALL_REALLOC : CALL_MALLOC;
		log_event(recording, event);
	}
}

static size_t drain(struct recording *recording, uint64_t limit)
{
	return drain_process(&recording->recorder, &recording->process, limit);
}

static void assert_same_event(const struct trace_event *found, const struct trace_event *expected)
{
	assert_int_equal(found->block.request, expected->block.request);
	assert_int_equal(found->block.address, expected->block.address);
	assert_int_equal(found->block.size, expected->block.size);
	assert_int_equal(found->kind, expected->kind);
	assert_int_equal(found->call, expected->call);
	assert_int_equal(found->thread, expected->thread);
	assert_int_equal(found->resized, expected->resized);
}

static void assert_trace_holds(uint32_t process, const struct trace_event *expected, size_t count)
{
	struct failure failure;
	struct trace *trace = trace_open("trace.bin", &failure);
	struct trace_batch batch;
	size_t found = 0;

	assert_non_null(trace);
	struct trace_cursor *cursor = trace_cursor_open(trace, process);

	while (trace_cursor_next(cursor, &batch)) {
		assert_null(batch.note);
		assert_true(found + batch.count <= count);
		for (size_t i = 0; i < batch.count; i++)
			assert_same_event(&batch.events[i], &expected[found++]);
	}
	assert_null(trace_damage(trace));
	assert_int_equal(found, count);
	trace_cursor_close(cursor);
	trace_close(trace);
}

static void free_recording(struct recording *recording)
{
	struct process *process = &recording->process;

	for (size_t i = 0; i < process->sources.count; i++)
		free(process->sources.items[i].ring);
	array_free(&process->sources);
	address_map_free(&process->blocks);
	array_free(&recording->expected);
	array_free(&recording->stamps);
	free(recording);
}

/* The trace must hold the first `count` events that were logged, and nothing else. */
static void end_expecting(struct recording *recording, size_t count)
{
	struct failure failure;

	trace_stream_end(recording->process.stream, &recording->process.info);
	assert_true(trace_writer_close(recording->recorder.writer, &failure));
	assert_trace_holds(1, recording->expected.items, count);
	free_recording(recording);
}

static void merge_random_calls(enum heap_mode mode, uint32_t threads, uint64_t seed)
{
	struct recording *recording = begin(mode, threads);
	uint32_t thread = 1;
	size_t taken = 0;
	size_t due = 0;

	for (int call = 0; call < CALLS; call++) {
		if (!random_below(&seed, 3))
			thread = 1 + (uint32_t)random_below(&seed, threads);
		make_call(recording, thread, &seed);
		if (random_below(&seed, 200))
			continue;
		/* Entries from the limit on must wait: an earlier one may be still to come. */
		uint64_t limit = recording->stamp - random_below(&seed, recording->stamp) % 40;

		while (due < recording->stamps.count && recording->stamps.items[due] < limit)
			due++;
		taken += drain(recording, limit);
		assert_int_equal(taken, due);
	}
	taken += drain(recording, recording->stamp + 1);
	assert_int_equal(taken, recording->expected.count);
	for (thread = 1; thread <= threads; thread++)
		assert_int_equal(ring_of(recording, thread)->tail,
		                 ring_of(recording, thread)->head);
	assert_false(recording->process.lost_events);
	end_expecting(recording, taken);
}

static void calls_come_back_in_order_in_both_modes(void **state)
{
	(void)state;
	for (uint32_t seed = 0; seed < 4 * MAX_THREADS; seed++) {
		merge_random_calls(MODE_DEBUG, 1 + seed % MAX_THREADS, seed);
		merge_random_calls(MODE_RELEASE, 1 + seed % MAX_THREADS, seed);
	}
}

/* Its ring is nearly full, and halfway it says that its accesses are checked, if it `reports`. */
static struct recording *begin_busy(struct trace_writer *writer, uint64_t seed, bool reports)
{
	struct recording *recording = begin_in(writer, seed % 2 ? MODE_DEBUG : MODE_RELEASE, 1);
	struct ring *ring = ring_of(recording, 1);

	for (int call = 0; call < RING_ENTRIES / 2; call++) {
		make_call(recording, 1, &seed);
		if (reports && call == RING_ENTRIES / 4)
			ring->entries[ring->head++ & ring->mask] = log_entry(
				LOG_TAG(LOG_MESSAGE, 0, 0), 0, 0, 0, MESSAGE_ACCESSES_CHECKED);
	}
	return recording;
}

static void busy_processes_are_drained_whole_in_one_round(void **state)
{
	struct recorder *recorder = xcalloc(1, sizeof *recorder);
	struct recording *recordings[BUSY_PROCESSES];
	struct failure failure;
	size_t logged = 0;

	(void)state;
	recorder->writer = open_writer();
	recorder->drain_helpers = worker_pool_open();
	for (uint32_t i = 0; i < BUSY_PROCESSES; i++) {
		recordings[i] = begin_busy(recorder->writer, i, i % 3 == 0);
		array_push(&recorder->processes, &recordings[i]->process);
		logged += drain_backlog(&recordings[i]->process);
	}
	assert_int_equal(drain_round(recorder, UINT64_MAX), logged);
	for (uint32_t i = 0; i < BUSY_PROCESSES; i++) {
		struct process *process = &recordings[i]->process;

		assert_int_equal(process->info.accesses == ACCESSES_CHECKED, i % 3 == 0);
		trace_stream_end(process->stream, &process->info);
	}
	assert_true(trace_writer_close(recorder->writer, &failure));
	for (uint32_t i = 0; i < BUSY_PROCESSES; i++) {
		assert_trace_holds(i + 1, recordings[i]->expected.items,
		                   recordings[i]->expected.count);
		free_recording(recordings[i]);
	}
	worker_pool_close(recorder->drain_helpers);
	array_free(&recorder->processes);
	free(recorder);
}

static void a_waiting_writer_is_woken_only_when_there_is_room(void **state)
{
	struct recording *recording = begin(MODE_DEBUG, 1);
	uint64_t seed = 1;

	(void)state;
	make_call(recording, 1, &seed);
	ring_of(recording, 1)->writer_waits = true;
	assert_int_equal(drain(recording, recording->stamp), 0);
	assert_true(ring_of(recording, 1)->writer_waits);
	assert_int_equal(drain(recording, recording->stamp + 1), 1);
	assert_false(ring_of(recording, 1)->writer_waits);
	end_expecting(recording, 1);
}

static void admit_a_loss(struct ring *ring)
{
	ring->events_lost = true;
}

static void scribble_on_the_head(struct ring *ring)
{
	ring->head += RING_ENTRIES + 1;
}

/* A later free might name a block whose allocation was lost. */
static void nothing_is_taken_after_a_loss_in_any_ring(void **state)
{
	static void (*const losses[])(struct ring *) = { admit_a_loss, scribble_on_the_head };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(losses); i++) {
		struct recording *recording = begin(MODE_DEBUG, 2);
		uint64_t seed = 1;

		make_call(recording, 2, &seed);
		assert_int_equal(drain(recording, recording->stamp + 1), 1);
		losses[i](ring_of(recording, 1));
		make_call(recording, 2, &seed);
		drain(recording, recording->stamp + 1);
		assert_true(recording->process.lost_events);
		/* The other writers must not be left without room. */
		assert_int_equal(ring_of(recording, 2)->tail, ring_of(recording, 2)->head);
		end_expecting(recording, 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(calls_come_back_in_order_in_both_modes),
		scratch_test(busy_processes_are_drained_whole_in_one_round),
		scratch_test(a_waiting_writer_is_woken_only_when_there_is_room),
		scratch_test(nothing_is_taken_after_a_loss_in_any_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
