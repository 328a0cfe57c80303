/* Properties of the trace file: what is written comes back, and no damage goes unseen. */
#include "support/random.h"
#include "support/shell.h"

#include "host/trace/block_table.h"
#include "host/trace/chunk_queue.h"
#include "host/trace/event_code.h"
#include "host/trace/reader.h"
#include "host/trace/varint.h"
#include "host/trace/writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	STACKS = 300
};

struct history {
	ARRAY(struct trace_event) events;
	ARRAY(struct trace_block) live;
	uint64_t seed, request, time_us;
	uint32_t thread;
};

static uint64_t any_magnitude(uint64_t *seed, unsigned bits)
{
	return random_below(seed, (uint64_t)1 << random_below(seed, bits));
}

static void add_allocation(struct history *history, struct trace_event event)
{
	uint64_t *seed = &history->seed;

	history->request += random_below(seed, 50) ? 1 : 1 + any_magnitude(seed, 30);
	event.kind = EVENT_ALLOC;
	event.alignment_log2 = random_below(seed, 20) ? 0 : (uint8_t)random_below(seed, 30);
	event.block = (struct trace_block){ .request = history->request,
		                            .address = any_magnitude(seed, 64),
		                            .size = any_magnitude(seed, 40),
		                            .stack = event.call_stack,
		                            .call = event.call,
		                            .born_ms = (uint32_t)(event.time_us / 1000) };
	/* As allocators do, so that each prediction is met at times. */
	if (history->events.count && random_below(seed, 4)) {
		const struct trace_block *earlier =
			&history->events
				 .items[history->events.count - 1 -
		                        any_magnitude(seed, 15) % history->events.count]
				 .block;

		event.block.address = earlier->address +
		                      (random_below(seed, 2) ? 0 : 16 * granules(earlier->size));
		event.block.size = random_below(seed, 2) ? earlier->size : random_below(seed, 1100);
	}
	array_push(&history->events, event);
	array_push(&history->live, event.block);
}

static void add_step(struct history *history)
{
	uint64_t *seed = &history->seed;
	struct trace_event event = { .time_us = history->time_us +=
		                     random_below(seed, 3) / 2 * 70 };

	if (history->events.count > 100 && !random_below(seed, 5))
		history->thread = (uint32_t)random_below(seed, 40);
	event.thread = history->thread;
	event.call_stack = (uint32_t)any_magnitude(seed, 12) % STACKS;
	event.call = (uint8_t)random_below(seed, CALL_COUNT);
	if (history->live.count && random_below(seed, 100) < 48) {
		struct trace_block *block =
			&history->live.items[history->live.count - 1 -
		                             any_magnitude(seed, 20) % history->live.count];

		event.kind = EVENT_FREE;
		event.block = *block;
		event.resized = !random_below(seed, 8);
		*block = history->live.items[--history->live.count];
		array_push(&history->events, event);
		if (!event.resized)
			return;
	}
	add_allocation(history, event);
}

/* With flushes on the way, after which a busy process keeps its predictions, and another not. */
static void write_events(struct history *history, enum heap_mode mode, size_t fewest_at_once)
{
	struct failure failure;
	struct trace_writer *writer = trace_writer_open("trace.bin", &failure);

	assert_non_null(writer);
	for (uint32_t i = 1; i < STACKS; i++)
		assert_int_equal(
			trace_add_stack(writer, trace_add_frame(writer, 0, i, NULL), i / 2), i);
	struct trace_stream *stream =
		trace_stream_begin(writer, &(struct trace_process){ .mode = mode });
	const struct trace_event *end = history->events.items + history->events.count;

	for (const struct trace_event *event = history->events.items, *next; event < end;
	     event = next) {
		size_t at_once = fewest_at_once + any_magnitude(&history->seed, 17);

		next = event + MIN(at_once, (size_t)(end - event));
		next += next < end && next->resized && next->kind == EVENT_ALLOC;
		trace_stream_events(stream, event, (size_t)(next - event));
		trace_stream_flush(stream);
	}
	trace_stream_end(stream, &(struct trace_process){ .ending = ENDING_EXIT });
	assert_true(trace_writer_close(writer, &failure));
}

static struct history write_history(uint64_t seed, enum heap_mode mode, size_t count)
{
	struct history history = { .seed = seed, .thread = 1 };

	while (history.events.count < count)
		add_step(&history);
	write_events(&history, mode, 500);
	return history;
}

static void free_history(struct history *history)
{
	array_free(&history->events);
	array_free(&history->live);
}

/* Whatever can be read must be a true beginning of the history. Returns whether all was. */
static bool reads_whole(const struct history *history)
{
	struct failure failure;
	struct trace *trace = trace_open("trace.bin", &failure);
	struct trace_batch batch;
	size_t seen = 0;

	if (!trace)
		return false;
	struct trace_cursor *cursor = trace_cursor_open(trace, 1);

	while (trace_cursor_next(cursor, &batch)) {
		assert_true(seen + batch.count <= history->events.count);
		for (size_t i = 0; i < batch.count; i++)
			assert_memory_equal(&batch.events[i], &history->events.items[seen++],
			                    offsetof(struct trace_event, resized) + 1);
	}
	bool whole = !trace_damage(trace);

	if (whole) {
		assert_int_equal(seen, history->events.count);
		assert_int_equal(trace_cursor_blocks(cursor)->count, history->live.count);
		for (size_t i = 0; i < history->live.count; i++)
			assert_non_null(block_table_find(trace_cursor_blocks(cursor),
			                                 history->live.items[i].request));
	}
	trace_cursor_close(cursor);
	trace_close(trace);
	return whole;
}

static void numbers_of_every_length_come_back(void **state)
{
	(void)state;
	for (unsigned bit = 0; bit < 64; bit++) {
		for (uint64_t less = 0; less < 2; less++) {
			uint8_t bytes[VARINT_MAX];
			uint64_t value = ((uint64_t)1 << bit) - less;
			const uint8_t *end = varint_put(bytes, value);
			const uint8_t *in = bytes;

			assert_int_equal(varint_get(&in), value);
			assert_ptr_equal(in, end);
			uint8_t *tail = bytes;
			uint8_t first = varint_split(&tail, value);

			in = bytes;
			assert_int_equal(varint_join(first, &in), value);
			assert_ptr_equal(in, tail);
			assert_int_equal(unzigzag(zigzag(-value)), -value);
		}
	}
}

static void random_histories_come_back(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 14; seed++) {
		struct history history = write_history(seed, seed % 2 ? MODE_DEBUG : MODE_RELEASE,
		                                       (size_t)2 << (seed / 2 * 3));

		assert_true(reads_whole(&history));
		free_history(&history);
	}
}

static void add_small_block(struct history *history, uint64_t address)
{
	struct trace_event event = { { ++history->request, address, .size = 24 }, .thread = 1 };

	array_push(&history->events, event);
	array_push(&history->live, event.block);
}

/* As glibc gives them out again: the last one freed, then the 7 before it the other way round. */
static void reused_addresses_take_no_room(void **state)
{
	const size_t count = 160000;
	const size_t reused = 32000;
	struct history history = { .seed = 1 };
	struct stat file;

	(void)state;
	for (size_t i = 0; i < count; i++)
		add_small_block(&history, 32 * random_below(&history.seed, 1 << 30));
	for (size_t i = 0; i < count; i++)
		array_push(&history.events,
		           (struct trace_event){ history.live.items[i], .thread = 1,
		                                 .kind = EVENT_FREE, .call = CALL_FREE });
	history.live.count = 0;
	write_events(&history, MODE_RELEASE, count);
	assert_int_equal(stat("trace.bin", &file), 0);
	off_t size_before = file.st_size;

	for (size_t i = 0; i < reused; i++)
		add_small_block(&history,
		                history.events.items[count - 1 - i / 8 * 8 - -i % 8].block.address);
	write_events(&history, MODE_RELEASE, count);
	assert_true(reads_whole(&history));
	assert_int_equal(stat("trace.bin", &file), 0);
	assert_in_range(file.st_size, 0, size_before + reused / 10);
	free_history(&history);
}

/* The leak report looks up the stack of each block that is left, also after damage. */
static void a_block_with_an_unknown_stack_is_not_kept(void **state)
{
	struct history history = { .seed = 1 };
	struct failure failure;
	struct trace_batch batch;

	(void)state;
	add_small_block(&history, 32);
	history.events.items[0].block.stack = history.events.items[0].call_stack = STACKS;
	write_events(&history, MODE_DEBUG, 1);
	struct trace *trace = trace_open("trace.bin", &failure);

	assert_non_null(trace);
	struct trace_cursor *cursor = trace_cursor_open(trace, 1);

	assert_false(trace_cursor_next(cursor, &batch));
	assert_non_null(trace_damage(trace));
	assert_int_equal(trace_cursor_blocks(cursor)->count, 0);
	trace_cursor_close(cursor);
	trace_close(trace);
	free_history(&history);
}

static void every_changed_byte_and_every_cut_is_noticed(void **state)
{
	struct history history = write_history(1, MODE_RELEASE, 150);
	int fd = open("trace.bin", O_RDWR | O_CLOEXEC);
	off_t size = lseek(fd, 0, SEEK_END);

	(void)state;
	assert_int_equal(write(fd, "", 1), 1);
	assert_false(reads_whole(&history));
	assert_int_equal(ftruncate(fd, size), 0);
	for (off_t at = 0; at < size; at++) {
		uint8_t byte;

		assert_int_equal(pread(fd, &byte, 1, at), 1);
		uint8_t changed = byte ^ (uint8_t)(1 + random_below(&history.seed, 255));

		assert_int_equal(pwrite(fd, &changed, 1, at), 1);
		assert_false(reads_whole(&history));
		assert_int_equal(pwrite(fd, &byte, 1, at), 1);
	}
	assert_true(reads_whole(&history));
	while (size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		assert_false(reads_whole(&history));
	}
	close(fd);
	free_history(&history);
}

static void a_discarded_trace_gives_way_to_the_earlier_one(void **state)
{
	struct history history = write_history(2, MODE_DEBUG, 10);
	struct failure failure;
	struct trace_writer *writer = trace_writer_open("trace.bin", &failure);

	(void)state;
	assert_non_null(writer);
	assert_null(trace_writer_open("trace.bin", &failure));
	assert_contains(failure.message, "another recorder");
	trace_writer_discard(writer);
	assert_true(reads_whole(&history));
	free_history(&history);
}

static void append(void *file, struct chunk_header *packed)
{
	chunk_file_append(file, packed);
}

/* Small numbers only: each is one byte. */
#define N(value) ((value) << 1 | 1)

static void what_a_later_release_adds_is_skipped(void **state)
{
	uint8_t catalog[] = { N(RECORD_PROCESS),
		              N(7),
		              N(0),
		              N(0),
		              N(0),
		              N(0),
		              N(0),
		              N(0),
		              N(60),
		              N(2),
		              0,
		              0,
		              N(RECORD_ACCESSES),
		              N(3),
		              N(1),
		              N(ACCESSES_CHECKED),
		              0 };
	uint8_t calls[] = { START_REUSING, OP_LATER_NOTE, OP_NOTE };
	uint8_t rare[] = { N(2), 0, 0, N(NOTE_SCAN_BEGIN), N(5) };
	int fd = open("trace.bin", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct chunk_file file = chunk_file_begin(fd);
	struct chunk_queue *queue = chunk_queue_open(append, &file);
	struct raw_chunk events = { .header = { .type = CHUNK_EVENTS, .process = 1 },
		                    .columns = { [COLUMN_CALLS] = calls, [COLUMN_RARE] = rare } };
	struct failure failure;
	struct trace_batch batch;

	(void)state;
	events.header.columns[COLUMN_CALLS].raw = sizeof calls;
	events.header.columns[COLUMN_RARE].raw = sizeof rare;
	chunk_queue_add(queue, &(struct raw_chunk){ .header.type = CHUNK_CATALOG,
	                                            .header.columns[0].raw = sizeof catalog,
	                                            .columns[0] = catalog });
	chunk_queue_add(queue, &(struct raw_chunk){ .header.type = 60 });
	chunk_queue_add(queue, &events);
	chunk_queue_add(queue, &(struct raw_chunk){ .header.type = CHUNK_END });
	chunk_queue_close(queue);
	close(fd);
	struct trace *trace = trace_open("trace.bin", &failure);
	struct trace_cursor *cursor = trace_cursor_open(trace, 1);

	assert_int_equal(trace_catalog(trace)->processes.items[1].accesses, ACCESSES_CHECKED);
	assert_true(trace_cursor_next(cursor, &batch));
	assert_int_equal(batch.count, 1);
	assert_int_equal(batch.note->scan.snapshot, 5);
	assert_null(trace_damage(trace));
	trace_cursor_close(cursor);
	trace_close(trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_of_every_length_come_back),
		scratch_test(random_histories_come_back),
		scratch_test(reused_addresses_take_no_room),
		scratch_test(what_a_later_release_adds_is_skipped),
		scratch_test(every_changed_byte_and_every_cut_is_noticed),
		scratch_test(a_block_with_an_unknown_stack_is_not_kept),
		scratch_test(a_discarded_trace_gives_way_to_the_earlier_one),
	};

	return cmocka_run_group_tests_name("format", tests, NULL, NULL);
}
