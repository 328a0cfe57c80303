/* A snapshot must not disturb the program, nor take a block in use for lost. */
#include "support/live.h"

static const char *const modes[] = { "--mode=debug", "--mode=release" };

static void assert_undisturbed(const char *program)
{
	build_program(program, "-pthread -O2");
	for (size_t i = 0; i < COUNT_OF(modes); i++) {
		struct outcome outcome = run_live(
			modes[i], "for i in {1..12}; do heaptrace snapshot $app >&2; done");

		assert_string_equal(outcome.out, "done\n");
		run_expecting(0, "heaptrace report; heaptrace dump --format=jsonl >events");
		/* The report heeds only the last scan: one for each snapshot comes before it. */
		assert_string_equal(output_of("grep -c '\"scan-end\"' events"), "13\n");
		run_expecting(1, "grep '\"lost\"' events");
	}
}

static void no_wait_is_cut_short(void **state)
{
	(void)state;
	assert_undisturbed("waits_in_every_way.c");
}

static void busy_threads_give_no_false_alarm(void **state)
{
	(void)state;
	assert_undisturbed("churns_while_waiting.c");
}

static void programs_own_signal_still_ends_a_wait(void **state)
{
	static const char *const calls[] = { "pause", "sleep", "read" };

	(void)state;
	build_program("is_signalled_in_snapshot.c", "");
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		run_expecting(0,
		              LIVE "start_app; say %s; await_state S;"
		                   "heaptrace snapshot $app; wait $recorder",
		              calls[i]);
}

static void epoll_set_keeps_a_block_reachable(void **state)
{
	(void)state;
	build_program("holds_blocks_in_epoll.c", "");
	run_live("", "heaptrace snapshot $app; save_report 1 live.json");
	assert_int_equal(json_number(json_from(0, "cat live.json"), "/summary/lost_bytes"), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(no_wait_is_cut_short),
		scratch_test(busy_threads_give_no_false_alarm),
		scratch_test(programs_own_signal_still_ends_a_wait),
		scratch_test(epoll_set_keeps_a_block_reachable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
