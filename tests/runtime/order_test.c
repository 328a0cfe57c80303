/* The threads' logs, merged, must tell a story that could have happened. */
#include "support/shell.h"

#include "host/trace/reader.h"
#include "host/util/id_map.h"

static void expect_possible_order(void)
{
	struct failure failure;
	struct trace *trace = trace_open("trace.bin", &failure);
	struct id_map live = { 0 };
	struct trace_batch batch;
	uint64_t request;

	assert_non_null(trace);
	struct trace_cursor *cursor = trace_cursor_open(trace, 1);

	while (trace_cursor_next(cursor, &batch)) {
		assert_true(!batch.note || batch.note->kind != NOTE_FOREIGN_FREE);
		for (const struct trace_event *event = batch.events;
		     event < batch.events + batch.count; event++) {
			if (event->kind == EVENT_FREE) {
				assert_true(id_map_take(&live, event->block.address, &request));
				assert_int_equal(request, event->block.request);
			} else if (event->kind == EVENT_ALLOC) {
				assert_null(id_map_find(&live, event->block.address));
				*id_map_slot(&live, event->block.address) = event->block.request;
			}
		}
	}
	/* A free before its allocation counts as damage. */
	assert_null(trace_damage(trace));
	assert_true(trace_catalog(trace)->processes.items[1].event_count > 1000000);
	id_map_free(&live);
	trace_cursor_close(cursor);
	trace_close(trace);
}

static void no_block_is_freed_early_and_no_address_is_live_twice(void **state)
{
	static const char *const
		options[] = { "--mode=debug ./app 6",
		              "--quarantine=0 ./app 6",
		              "--quarantine=0 ./app 48" /* most borrow their caches */,
		              "--mode=release ./app 2",
		              "--mode=release ./app 6",
		              "--mode=release ./app 48" /* most have small rings, which grow */ };

	(void)state;
	build_program("trades_blocks.c", "-O1");
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		run_expecting(0, "heaptrace record %s && heaptrace report", options[i]);
		expect_possible_order();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(no_block_is_freed_early_and_no_address_is_live_twice),
	};

	return cmocka_run_group_tests_name("order", tests, NULL, NULL);
}
