/* heaptrace record --attach, on programs that each test starts for itself. */
#include "support/shell.h"

#include <string.h>

#define ATTACH ". attach.sh; "

static struct json_object *json_in(const char *path)
{
	return json_from(0, "cat %s", path);
}

static void build_target(void)
{
	build_program("troubles_ptrace.c", "-shared -fPIC");
	run_expecting(0, "mv app troubles.so");
	build_program("is_attached_to.c", "-D_GNU_SOURCE -DPLUGIN -shared -fPIC -ldl");
	run_expecting(0, "mv app plugin.so");
	build_program("is_attached_to.c", "-D_GNU_SOURCE -O2 -fno-builtin -pthread -rdynamic -ldl");
}

static void the_growing_site_is_named_and_the_verdict_is_incomplete(void **state)
{
	static const char *const ways[][2] = { { "-pthread", "" },
		                               { "-pthread -no-pie -Wl,-z,now", "" },
		                               { "-pthread -fno-plt",
		                                 "LD_PRELOAD=libjemalloc.so.2" } };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		build_program("slow_leak_server.c", ways[i][0]);
		run_expecting(0,
		              ATTACH
		              "start_bare env %s ./app --token=hush; say 500; attach; say flush;"
		              "say 1000; detach; say 10; finish;"
		              "save_report 3 report.json --top=1",
		              ways[i][1]);
		struct json_object *report = json_in("report.json");

		assert_int_equal(json_length(report, "/incomplete"), 1);
		assert_contains(json_text(report, "/incomplete/0"), "earlier blocks are unknown");
		assert_string_equal(json_text(report, "/processes/0/mode"), "release");
		assert_string_equal(json_text(report, "/processes/0/command/0"), "./app");
		assert_null(strstr(json_text(report, "/processes/0/command/1"), "hush"));
		assert_int_equal(json_number(report, "/summary/allocations"), 2000);
		assert_int_equal(json_number(report, "/summary/frees"), 900);
		assert_int_equal(json_number(report, "/summary/errors"), 0);
		assert_true(json_number(report, "/summary/peak_rss_bytes") > 0);
		assert_string_equal(json_text(report, "/profile/growing/0/function"), "remember");
		assert_int_equal(json_number(report, "/profile/growing/0/unfreed_bytes"), 104000);
	}
	run_expecting(0, "round_trip.sh");
}

static void operators_are_seen_whoever_defines_them(void **state)
{
	static const char *const allocators[] = { "", "libjemalloc.so.2", "libmimalloc.so.2",
		                                  "libtcmalloc_minimal.so.4" };

	(void)state;
	build_program("news_on_request.cpp", "-std=c++17");
	for (size_t i = 0; i < COUNT_OF(allocators); i++) {
		run_expecting(
			0,
			ATTACH
			"start_bare env LD_PRELOAD=%s ./app; say 1; attach; say 2; say 3; detach;"
			"say 4; finish; save_report 3 report.json --top=1",
			allocators[i]);
		struct json_object *report = json_in("report.json");

		assert_int_equal(json_number(report, "/summary/unfreed_bytes"), 2 * 100);
		assert_contains(json_text(report, "/profile/unfreed/0/function"), "serve");
		assert_true(json_number(report, "/summary/frees") >= 4);
	}
}

static void calls_through_a_copied_variable_are_seen(void **state)
{
	(void)state;
	build_program("uses_library_hooks.c", "-DLIBRARY -shared -fPIC");
	run_expecting(0, "mv app hooks.so");
	build_program("uses_library_hooks.c", "-fno-pic -no-pie $PWD/hooks.so");
	run_expecting(0, ATTACH "start_bare ./app; say 1; attach; say 2; say 3; detach; finish;"
	                        "save_report 3 report.json");
	struct json_object *report = json_in("report.json");

	assert_int_equal(json_number(report, "/summary/allocations"), 2);
	assert_int_equal(json_number(report, "/summary/frees"), 2);
}

static void snapshots_bound_a_window(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(0,
	              ATTACH "start_bare ./app; attach; detach; attach; say 1;"
	                     "heaptrace snapshot $app; say 7; heaptrace snapshot $attached; say 3;"
	                     "detach; finish; save_report 3 report.json --since=1 --until=2");
	assert_int_equal(json_number(json_in("report.json"), "/window/count"), 7);
}

static void it_can_be_attached_again_after_a_kill(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(0,
	              ATTACH "start_bare ./app; attach; say 10; say thread; kill -KILL $attached;"
	                     "wait $attached || true; say 100000; say fork;"
	                     "attach; say 10; detach; finish; save_report 3 report.json --top=1");
	struct json_object *report = json_in("report.json");

	assert_int_equal(json_number(report, "/summary/allocations"), 20);
	assert_string_equal(json_text(report, "/profile/peak/0/function"), "remember");
}

static void the_recording_ends_with_the_process(void **state)
{
	(void)state;
	build_program("slow_leak_server.c", "-pthread");
	run_expecting(0, ATTACH "start_bare ./app; attach; say 10; finish; wait $attached;"
	                        "save_report 3 report.json");
	assert_int_equal(json_number(json_in("report.json"), "/summary/allocations"), 20);
}

static void no_thread_notices(void **state)
{
	static const char *const situations[] = {
		"computes", "allocates",      "loads",
		"reads",    "sleeps",         "polls",
		"suspends", "waits_in_epoll", "waits_for_semaphore"
	};

	(void)state;
	build_target();
	for (size_t i = 0; i < COUNT_OF(situations); i++)
		run_expecting(
			0, ATTACH "start_bare ./app %s; attach; detach; attach; detach; stop_app",
			situations[i]);
}

static void busy_threads_lose_nothing(void **state)
{
	(void)state;
	build_target();
	run_expecting(0, ATTACH
	              "start_bare ./app does_all_at_once;"
	              "for round in 1 2 3; do attach; kill -KILL $attached;"
	              "    wait $attached || true; done;"
	              "attach; await_output plugin_allocate out.json heaptrace report --top=9;"
	              "detach; stop_app; save_report 3 report.json");
	struct json_object *report = json_in("report.json");

	assert_int_equal(json_length(report, "/incomplete"), 1);
	assert_int_equal(json_number(report, "/summary/errors"), 0);
	assert_int_equal(json_number(report, "/process_count"), 1);
	assert_in_range(json_number(report, "/summary/unfreed_blocks"), 0, 400);
}

static void mappings_are_seen(void **state)
{
	(void)state;
	build_target();
	run_expecting(0, ATTACH
	              "start_bare ./app maps; attach;"
	              "await_output '1.0 MiB mapped' out heaptrace report; detach; stop_app");
}

static void a_thread_that_holds_the_loader_is_waited_out(void **state)
{
	(void)state;
	build_target();
	run_expecting(0, ATTACH "start_bare ./app holds_loader_lock; await_state S;"
	                        "untouched=$(grep ^voluntary /proc/$app/status); begin_attach;"
	                        "while grep -qxF \"$untouched\" /proc/$app/status; do :; done;"
	                        "echo >&3; await_attach; detach; stop_app");
}

/* The first steps are those that change the thread. It must find its way back from each. */
static void the_recorder_may_die_at_any_step(void **state)
{
	static const char *const situations[] = { "computes", "reads" };

	(void)state;
	build_target();
	for (size_t i = 0; i < COUNT_OF(situations); i++)
		run_expecting(0,
		              ATTACH "start_bare ./app %s; step=1;"
		                     "until with_troubled_ptrace KILL_AT=$step; do"
		                     "    test $? = 137; step=$((step + 1 + step / 12)); done;"
		                     "test $step -gt 8; stop_app",
		              situations[i]);
}

static void check_refusal(const char *steps, const char *reason)
{
	assert_contains(run_expecting(125, ATTACH "rm -f trace.bin; %s", steps).err, reason);
}

static void a_refusal_says_why(void **state)
{
	(void)state;
	build_target();
	check_refusal("start_bare ./app reads; with_troubled_ptrace", "ptrace is ");
	check_refusal("start_bare ./app reads; stop_app; heaptrace record --attach=$app",
	              "no such process");
	run_expecting(1, "test -e trace.bin");
	check_refusal(
		"start_bare ./app reads; attach; heaptrace record --attach=$app -o second.bin",
		"another heaptrace is attached");
	run_expecting(1, "test -e second.bin");
	check_refusal("start_bare ./app reads; kill -STOP $app; await_state T;"
	              "heaptrace record --attach=$app",
	              "it is stopped");
	check_refusal("start_bare heaptrace record -o first.bin ./app reads;"
	              "heaptrace record --attach=$app",
	              "use heaptrace snapshot");
	check_refusal("start_bare ./app is_sandboxed; heaptrace record --attach=$app",
	              "--ignore-seccomp");
	run_expecting(0, ATTACH "start_bare ./app is_sandboxed; attach --ignore-seccomp; detach");
	build_program("slow_leak_server.c", "-pthread -static");
	check_refusal("start_bare ./app; heaptrace record --attach=$app", "shared librar");
}

static void wrong_usage_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "--attach=x", "a process ID" },
		{ "--attach=999999999 true", "takes no program" },
		{ "--attach=999999999 --mode=debug", "release mode only" },
		{ "--attach=999999999 --guard=page", "--guard" },
		{ "--attach=999999999 --duration=soon", "a time such as" },
		{ "--duration=1 true", "--duration needs --attach" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_one_line(run_expecting(125, "heaptrace record %s", cases[i][0]).err,
		                cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_growing_site_is_named_and_the_verdict_is_incomplete),
		scratch_test(operators_are_seen_whoever_defines_them),
		scratch_test(calls_through_a_copied_variable_are_seen),
		scratch_test(snapshots_bound_a_window),
		scratch_test(it_can_be_attached_again_after_a_kill),
		scratch_test(the_recording_ends_with_the_process),
		scratch_test(no_thread_notices),
		scratch_test(busy_threads_lose_nothing),
		scratch_test(mappings_are_seen),
		scratch_test(a_thread_that_holds_the_loader_is_waited_out),
		scratch_test(the_recorder_may_die_at_any_step),
		scratch_test(a_refusal_says_why),
		scratch_test(wrong_usage_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
