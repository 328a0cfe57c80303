/* report --since and --until. */
#include "support/live.h"

enum {
	ENTRY_BYTES = 104,
	BUFFER_BYTES = 48
};

static struct json_object *report(int status, const char *options)
{
	return json_from(status, "heaptrace report --json %s", options);
}

static void record_three_phases(const char *options)
{
	build_program("slow_leak_server.c", "-pthread");
	run_live(options, "say 51; heaptrace snapshot $app; say 201; heaptrace snapshot $app;"
	                  "save_report 1 live.json --since=1; say flush; say 31");
}

static void assert_group(struct json_object *group, const char *function, int count, int size)
{
	assert_string_equal(json_text(group, "/function"), function);
	assert_int_equal(json_number(group, "/count"), count);
	assert_int_equal(json_number(group, "/bytes"), count * size);
}

static void snapshots_bound_a_slow_leak(void **state)
{
	static const char *const modes[] = { "--mode=debug", "--mode=release" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		record_three_phases(modes[i]);
		struct json_object *live = json_from(0, "cat live.json");
		struct json_object *middle = report(1, "--since=1 --until=snapshot:2");

		assert_int_equal(json_length(live, "/window/groups"), 2);
		assert_group(json_at(live, "/window/groups/0"), "remember", 201, ENTRY_BYTES);
		assert_int_equal(json_number(live, "/window/groups/0/unfreed_count"), 201);
		assert_group(json_at(middle, "/window/groups/0"), "remember", 201, ENTRY_BYTES);
		assert_group(json_at(middle, "/window/groups/1"), "handle_request", 20,
		             BUFFER_BYTES);
		assert_int_equal(json_number(middle, "/window/groups/0/unfreed_count"), 0);
		assert_int_equal(json_number(middle, "/window/groups/1/lost_count"), 20);
		assert_int_equal(json_number(middle, "/findings/0/count"), 20);
		assert_int_equal(json_number(middle, "/summary/lost_blocks"), 28);
		assert_group(json_at(report(1, "--since=2"), "/window/groups/0"), "remember", 31,
		             ENTRY_BYTES);
		assert_int_equal(json_number(report(1, "--until=1"), "/window/lost_count"), 5);
	}
	assert_contains(run_expecting(1, "heaptrace report --since=1 --until=2").out,
	                "20,904 bytes in 201 blocks; 20,904 bytes in 201 blocks freed later\n");
}

static void process_outside_a_snapshot_goes_by_its_time(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_live("", "say fork; heaptrace snapshot $recorder; heaptrace snapshot $app;"
	             "say fork; heaptrace snapshot $recorder");
	assert_int_equal(json_number(report(0, "--since=2"), "/window/count"), 1);
	assert_int_equal(json_number(report(0, "--since=1 --until=2"), "/window/count"), 0);
}

/* Block N has 10 to the Nth bytes, and is allocated at N seconds. The first is freed at 3. */
static void import_timed_trace(void)
{
	write_file("events.jsonl", "{\"event\":\"alloc\",\"time_us\":1000000,\"size\":10}\n"
	                           "{\"event\":\"alloc\",\"time_us\":2000000,\"size\":100}\n"
	                           "{\"event\":\"alloc\",\"time_us\":3000000,\"size\":1000}\n"
	                           "{\"event\":\"free\",\"time_us\":3000000,\"request\":1}\n");
	run_expecting(0, "heaptrace import events.jsonl");
}

static void times_bound_a_window(void **state)
{
	(void)state;
	import_timed_trace();
	assert_int_equal(json_number(report(1, "--since=0"), "/window/bytes"), 1100);
	assert_int_equal(json_number(report(1, "--since=2s"), "/window/bytes"), 1100);
	assert_int_equal(json_number(report(1, "--since=2001ms"), "/window/bytes"), 1000);
	assert_int_equal(json_number(report(1, "--until=2.5s"), "/window/bytes"), 110);
	assert_int_equal(json_number(report(1, "--until=2.5s"), "/window/unfreed_bytes"), 100);
	assert_int_equal(json_number(report(0, "--until=2s"), "/window/bytes"), 10);
	assert_int_equal(json_number(report(1, "--since=1.5s --until=2m"), "/window/bytes"), 1100);
	assert_int_equal(json_number(report(1, "--since=2s trace.bin trace.bin"), "/window/bytes"),
	                 2200);
}

static void assert_refused(const char *options, const char *message)
{
	assert_one_line(run_expecting(2, "heaptrace report %s", options).err, message);
}

static void bounds_that_cannot_hold_are_refused(void **state)
{
	(void)state;
	import_timed_trace();
	run_expecting(1, "heaptrace report --json -o report.json");
	assert_refused("--since=10", "no snapshot 10 (for a time, write 10s)");
	assert_refused("--since=1h", "the trace ends before");
	assert_refused("--since=2s --until=1s", "must be later");
	assert_refused("--since=-1s", "expected a time");
	assert_refused("--until=1e3s", "expected a time");
	assert_refused("--until=9999h", "expected a time");
	assert_refused("--since=1s report.json", "need traces");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(snapshots_bound_a_slow_leak),
		scratch_test(process_outside_a_snapshot_goes_by_its_time),
		scratch_test(times_bound_a_window),
		scratch_test(bounds_that_cannot_hold_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
