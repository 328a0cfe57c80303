/*
 * Records a program in each situation, in both modes. It must behave as it does alone, and get
 * exactly the right verdict. Every line marked SITE must be in a finding's stack.
 */
#include "support/shell.h"

#include "host/util/memory.h"

#include <signal.h>
#include <stdbool.h>

struct situation {
	const char *source;
	const char *command; /* ./app unless given */
	int status;
	int lost_blocks, lost_bytes;
	bool debug_only;        /* glibc's malloc would not bear it */
	const char *errors;     /* their kinds, sorted; they leave the program's behaviour open */
	const char *incomplete; /* part of the reason */
	const char *functions;  /* each must be in a finding's stack */
	const char *flags;
	const char *prepare; /* shell commands before each run, in the same shell */
	const char *needs;   /* a command that succeeds where the situation can be had */
};

#define LOSES(blocks, bytes) .lost_blocks = (blocks), .lost_bytes = (bytes)
#define LEAKS LOSES(1, 40)
#define SOME_LEAKS LOSES(-1, -1)
#define CRASHES(signal, function)                                                                  \
	.status = 128 + (signal), .errors = "crash", .functions = (function)

#define PLUGIN_AS(name, flags)                                                                     \
	"mkdir -p lib; gcc -g -w -fno-builtin -DPLUGIN -shared -fPIC \"$SOURCE\" -o lib/" name     \
	" " flags ";"
#define WITH_PLUGIN                                                                                \
	"./app lib/plugin.so", .prepare = PLUGIN_AS("plugin.so", "-lstdc++ -Wl,--as-needed")
#define ONE_PLUGIN .prepare = PLUGIN_AS("plugin.so", "")
#define TWO_PLUGINS                                                                                \
	.prepare = PLUGIN_AS("plugin.so", "") PLUGIN_AS("second.so", "-DENTRY=second_entry")
#define JEMALLOC "libjemalloc.so.2"
#define MIMALLOC "libmimalloc.so.2"
#define TCMALLOC "libtcmalloc_minimal.so.4"
#define LINKS(library) .flags = "-Wl,--no-as-needed,-z,now -l:" library
#define PRELOADS(library) .prepare = "export LD_PRELOAD=" library ";"
#define AS_ROOT .needs = "test $(id -u) = 0"
#define IN_NAMESPACES .needs = "unshare -Urpf --mount-proc true"
#define BY_CLANG(flags)                                                                            \
	.prepare = "test -e built || clang++ -g -w -O1 -fno-builtin " flags                        \
		   " \"$SOURCE\" -o app; >built;"

static const struct situation situations[] = {
	/* Process trees */
	{ "exec_with_empty_environment.c", LOSES(1, 88) },
	{ "fork_while_threads_allocate.c", LOSES(0, 0) },
	{ "forked_workers_each_leak.c", LOSES(3, 600) },
	{ "shell_wrapper_starts_leaky_child.c", LOSES(1, 72) },
	{ "processes.c", "./app by_vfork", LEAKS },
	{ "processes.c", "./app vfork_child_exits", LEAKS },
	{ "processes.c", "./app by_posix_spawn", LEAKS },
	{ "processes.c", "./app by_system", LEAKS },
	{ "processes.c", "./app by_popen", LEAKS },
	{ "processes.c", "./app by_popen_never_closed", LEAKS },
	{ "processes.c", "./app by_fexecve", LEAKS },
	{ "processes.c", "./app by_underscore_fork", LEAKS },
	{ "processes.c", "./app by_fork_system_call", LEAKS },
	{ "processes.c", "./app by_clone", LEAKS },
	{ "processes.c", "./app bare_forks_among_threads", LOSES(0, 0) },
	{ "processes.c", "./app fork_waits_for_allocating_thread", LOSES(0, 0) },
	{ "processes.c", "./app by_daemon", LEAKS },
	{ "processes.c", "./app leak_then_fork", LEAKS },
	{ "processes.c", "./app leak_then_exec", LOSES(0, 0) },
	{ "processes.c", "sh -c './app leak | sort; env -i ./app leak'", LOSES(2, 80) },
	{ "processes.c", "make -s", LEAKS,
	  .prepare = "echo 'all:; ls Makefile; ./app leak' >Makefile;" },
	{ "processes.c", "/lib64/ld-linux-x86-64.so.2 ./app leak", LEAKS,
	  .functions = "drop_block" },
	{ "processes.c", "./app leak", LEAKS, .flags = "-no-pie -fno-pie" },

	/* Threads */
	{ "detached_threads_alive_at_exit.c", LOSES(0, 0) },
	{ "main_thread_exits_first.c", LOSES(1, 104) },
	{ "threads.c", "./app thousands", LEAKS },
	{ "threads.c", "./app hundreds_parked", LEAKS },
	{ "threads.c", "./app tiny_stack_exits", LEAKS },
	{ "threads.c", "./app stale_in_dead_stack", LEAKS },
	{ "threads.c", "./app stale_in_argument", LEAKS },
	{ "threads.c", "./app result_is_dropped", LOSES(1, 24) },
	{ "threads.c", "./app result_awaits_join", LOSES(0, 0) },
	{ "threads.c", "./app result_is_detached", LOSES(1, 24) },
	{ "threads.c", "./app busy_at_exit", LOSES(0, 0) },
	{ "threads.c", "./app closing_streams_at_exit", LOSES(0, 0) },
	{ "threads.c", "./app several_exit_at_once", LEAKS },
	{ "threads.c", "./app overflow_with_signals_blocked", .errors = "overflow" },
	{ "threads.c", "./app in_sigwait_at_exit", LEAKS },
	{ "threads.c", "./app cancelled", LOSES(0, 0) },

	/* Signal handlers */
	{ "signal_handler_exits_during_malloc.c", LOSES(0, 0) },
	{ "handlers.c", "./app allocates_inside_malloc", LEAKS },
	{ "handlers.c", "./app jumps_out_of_malloc", .debug_only = true, SOME_LEAKS,
	  .functions = "drop_block" },
	{ "handlers.c", "./app recovers_from_faults", LEAKS },
	{ "handlers.c", "./app sees_only_its_own_state", .prepare = "trap '' HUP PIPE;" },

	/* Libraries */
	{ "deepbind_plugin_shares_blocks.c", WITH_PLUGIN },
	{ "deepbind_plugin_shares_objects.cpp", WITH_PLUGIN },
	{ "dlopen_races_with_malloc.c", WITH_PLUGIN },
	{ "unloaded_plugin_leaks.c", WITH_PLUGIN, LOSES(1, 200) },
	{ "plugins.c", "./app by_runpath", ONE_PLUGIN, LEAKS, .flags = "'-Wl,-rpath,$ORIGIN/lib'" },
	{ "plugins.c", "./app by_origin", ONE_PLUGIN, LEAKS },
	{ "plugins.c", "./app bound_deeply", ONE_PLUGIN, LEAKS },
	{ "plugins.c", "./app another_at_same_address", TWO_PLUGINS, LOSES(2, 80),
	  .functions = "first_entry second_entry" },
	{ "plugins.c", "./app rebuilt", TWO_PLUGINS, LOSES(2, 80),
	  .functions = "first_entry second_entry" },
	{ "plugins.c", "./app deleted_while_loaded", ONE_PLUGIN, LEAKS,
	  .functions = "first_entry" },

	/* What is reachable */
	{ "leaked_ring_with_payloads.c", LOSES(6, 216) },
	{ "libc_caches_left_at_exit.c", LOSES(0, 0) },
	{ "live_block_has_guard_page.c", LOSES(0, 0) },
	{ "mmap_arena_holds_pointers.c", LOSES(0, 0) },
	{ "only_interior_pointers_remain.c", LOSES(0, 0) },
	{ "stale_copies_in_dead_frame.c", LOSES(1, 96) },
	{ "odd_roots.c", "./app suspended_coroutine", LEAKS },
	{ "odd_roots.c", "./app exit_in_coroutine", LEAKS },
	{ "odd_roots.c", "./app coroutine_inside_frame", LEAKS },
	{ "odd_roots.c", "./app coroutine_inside_thread_frame", LEAKS },
	{ "odd_roots.c", "./app exit_on_alternate_stack", LEAKS },
	{ "odd_roots.c", "./app generated_code", LEAKS, .functions = "drop_block" },
	{ "odd_roots.c", "./app sbrk_arena", LEAKS },
	{ "odd_roots.c", "./app shared_memory_file", LEAKS },
	{ "odd_roots.c", "./app thread_specific_data", LEAKS },
	{ "odd_roots.c", "./app spare_bytes", LEAKS },
	{ "odd_roots.c", "./app stale_in_reused_block", LEAKS },

	/* Entry points */
	{ "failed_allocations_are_handled.c", LOSES(0, 0) },
	{ "usable_size_is_filled.c", LOSES(0, 0) },
	{ "odd_arguments.c", LOSES(0, 0) },
	{ "aligned_sized_nothrow_new.cpp", LOSES(1, 256) },
	{ "bad_alloc_is_caught.cpp", LOSES(0, 0) },
	{ "program_replaces_basic_new.cpp", LOSES(0, 0) },
	{ "all_operators.cpp", LEAKS },
	{ "all_operators.cpp", LEAKS, .flags = "-static-libstdc++" },
	{ "all_operators.cpp", LEAKS, BY_CLANG("-std=c++17 -fsized-deallocation -stdlib=libc++") },
	{ "executable_wraps_malloc.c", LEAKS },

	/* Other allocators */
	{ "other_allocators.c", "./app plain", LEAKS },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(JEMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(MIMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(TCMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS,
	  .prepare = "gcc -w -shared -fPIC -fno-builtin \"${SOURCE%/*}/minimal_allocator.c\" -o "
	             "own.so; export LD_PRELOAD=$PWD/own.so;" },
	{ "processes.c", "./app leak", LEAKS,
	  .prepare = "gcc -w -shared -fPIC \"${SOURCE%/*}/executable_wraps_malloc.c\" -o wrap.so; "
	             "export LD_PRELOAD=$PWD/wrap.so;" },
	{ "other_allocators.c", "./app jemalloc", LEAKS, LINKS(JEMALLOC) },
	{ "other_allocators.c", "./app mimalloc", LEAKS, LINKS(MIMALLOC) },
	{ "other_allocators.c", "./app mimalloc_heap", LINKS(MIMALLOC " -DOWN_HEAP"),
	  .incomplete = "mi_heap_" },
	{ "other_allocators.c", "./app tcmalloc", LEAKS, LINKS(TCMALLOC) },
	{ "all_operators.cpp", LEAKS, LINKS(JEMALLOC) },
	{ "all_operators.cpp", LEAKS, LINKS(JEMALLOC " -DREPLACES_NEW") },
	{ "threads.c", "./app thousands", LEAKS, LINKS(JEMALLOC) },
	{ "threads.c", "./app busy_at_exit", LINKS(MIMALLOC) },
	{ "processes.c", "./app leak_then_fork", LEAKS, LINKS(TCMALLOC) },

	/* Confinement and limits */
	{ "daemon_closes_fds_and_chdirs.c", LOSES(1, 120) },
	{ "seccomp_denies_ptrace.c", LOSES(1, 64) },
	{ "confined.c", "unshare -Ur ./app changes_root", LEAKS, IN_NAMESPACES },
	{ "confined.c", "./app drops_privileges", LEAKS, AS_ROOT },
	{ "confined.c", "./app drops_privileges_then_execs", LEAKS, AS_ROOT,
	  .prepare = "cp -r \"$BUILD_DIR\"/{bin,lib} .; chmod -R a+rX .; PATH=$PWD/bin:$PATH;" },
	{ "confined.c", "./app uses_all_descriptors", LEAKS },
	{ "confined.c", "./app open_is_refused", LEAKS },
	{ "confined.c", "./app open_is_fatal", LEAKS },
	{ "confined.c", "unshare -Urpf ./app leak_beside_thread", LEAKS, IN_NAMESPACES },
	{ "confined.c", "unshare -Urpf --mount-proc ./app leak_beside_thread", LEAKS,
	  IN_NAMESPACES },
	{ "processes.c",
	  "sh -c 'unshare -Urpf ./app meet_then_leak <in | unshare -Urpf ./app meet_then_leak >in'",
	  LOSES(2, 80), IN_NAMESPACES, .prepare = "rm -f in; mkfifo in;" },
	{ "processes.c", "unshare -Urpf ./app child_is_killed_by_parent", IN_NAMESPACES,
	  .incomplete = "killed" },
	{ "confined.c", "unshare -Urn ./app leak_beside_thread", .incomplete = "namespaces",
	  IN_NAMESPACES },
	{ "confined.c", "sh -c 'ulimit -v 100000; ./app leak_beside_thread'", LEAKS },
	{ "confined.c", "sh -c 'ulimit -v 100000; ./app exhausts_memory'", LEAKS },
	{ "confined.c", "./app leak_beside_thread", LEAKS, .prepare = "ulimit -n 20;" },
	{ "confined.c", "./app leak_beside_thread", LEAKS, .prepare = "ulimit -f 1000;" },

	/* Endings */
	{ "leak_then_underscore_exit.c", .status = 7, LOSES(1, 48) },
	{ "endings.c", "./app by_exit", 3, LEAKS },
	{ "endings.c", "./app by_capital_exit", 4, LEAKS },
	{ "endings.c", "./app by_quick_exit", 5, LEAKS },
	{ "endings.c", "./app in_exit_handler", LEAKS },
	{ "endings.c", "./app freed_by_destructor", LOSES(0, 0) },
	{ "endings.c", "env --default-signal ./app by_signal 2", 130, LEAKS },
	{ "endings.c", "./app by_signal 15", 143, LEAKS },
	{ "endings.c", "./app by_signal_while_waiting", 143, LEAKS, .flags = "-Wl,-z,now" },
	{ "endings.c", "./app by_signal_raised_again", 143, LEAKS },
	{ "endings.c", "./app null_write", CRASHES(SIGSEGV, "null_write main") },
	{ "endings.c", "./app null_call", CRASHES(SIGSEGV, "null_call main") },
	{ "endings.c", "./app division_by_zero", CRASHES(SIGFPE, "division_by_zero") },
	{ "endings.c", "./app failed_assertion", CRASHES(SIGABRT, "failed_assertion") },
	{ "endings.c", "./app stack_overflow", CRASHES(SIGSEGV, "stack_overflow") },
	{ "endings.c", "./app crash_past_own_handler", CRASHES(SIGSEGV, "null_write") },
	{ "endings.c", "./app crash_after_overflow", 139, .errors = "crash overflow" },
	{ "processes.c", "./app child_aborts_past_its_handler", .errors = "crash",
	  .functions = "child_aborts_past_its_handler" },

	/* Heap errors */
	{ "double_free_after_realloc_zero.c", .errors = "double-free" },
	{ "free_of_advanced_pointer.c", .errors = "invalid-free", SOME_LEAKS },
	{ "new_array_released_with_free.cpp", .errors = "mismatched-free" },
	{ "overflow_then_sigkill.c", .status = 137, .errors = "overflow" },
	{ "underflow_in_block_never_freed.c", .errors = "underflow" },

	/* What cannot be measured */
	{ "executable_has_own_malloc.c", .incomplete = "its own malloc" },
	{ "endings.c", "./app by_signal 9", 137, .incomplete = "killed" },
	{ "endings.c", "./app by_system_call", 6, .incomplete = "scan" },
	{ "processes.c", "./app child_is_killed", .incomplete = "kill" },
	{ "processes.c", "./app leak", .flags = "-static", .incomplete = "statically linked" },
	{ "processes.c", "sh -c './app leak; true'", .flags = "-static-pie",
	  .incomplete = "statically linked" },
	{ "processes.c", "./app leak", AS_ROOT, .prepare = "chown 65534 app; chmod u+s app;",
	  .incomplete = "setuid" },
	{ "exits_at_once_32.c", .status = 7, .flags = "-m32 -nostdlib -static",
	  .needs = "./app; test $? = 7", .incomplete = "32-bit" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address", .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address -static-libasan",
	  .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", BY_CLANG("-x c -fsanitize=address"),
	  .incomplete = "sanitizer" },
};

static char *gated_errors(struct json_object *report)
{
	static const char *const kinds[] = { "crash",        "double-free",
		                             "invalid-free", "mismatched-free",
		                             "overflow",     "read-after-free",
		                             "underflow",    "write-after-free" };
	struct json_object *findings = json_at(report, "/findings");
	char *list = xstrdup("");

	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		for (size_t i = 0; i < json_object_array_length(findings); i++) {
			struct json_object *finding = json_object_array_get_idx(findings, i);

			if (json_object_get_boolean(json_at(finding, "/gated")) &&
			    strcmp(json_text(finding, "/kind"), kinds[kind]) == 0)
				list = reconcat(list, list, *list ? " " : "", kinds[kind], NULL);
		}
	return list;
}

static void check_stacks(const struct situation *situation)
{
	run_expecting(0,
	              "wanted=\"%s $(grep -n 'SITE [*]/' \"$SOURCE\" | sed 's/:.*//; s/^/%s:/')\"; "
	              "test -z \"${wanted// }\" && exit; "
	              "jq -r '.findings[] | select(.gated) | .stack + .detected_stack | .[] | "
	              ".function, \"\\(.file // \"\" | split(\"/\") | last):\\(.line)\"' "
	              "report.json | tee frames; "
	              "for frame in $wanted; do grep -qxF $frame frames || exit; done",
	              situation->functions ? situation->functions : "", situation->source);
}

static void check_report(const struct situation *situation)
{
	bool fails = situation->errors || situation->lost_blocks;
	int unless_failing = situation->incomplete ? 3 : 0;
	struct json_object *report = parse_json(
		run_expecting(fails ? 1 : unless_failing,
	                      "set -o pipefail; heaptrace report --json t.bin | tee report.json")
			.out);
	char *errors = gated_errors(report);

	assert_string_equal(errors, situation->errors ? situation->errors : "");
	free(errors);
	/* Without a scan both are null, which reads as 0. */
	if (situation->lost_blocks >= 0) {
		assert_int_equal(json_object_get_int(json_at(report, "/summary/lost_blocks")),
		                 situation->lost_blocks);
		assert_int_equal(json_object_get_int(json_at(report, "/summary/lost_bytes")),
		                 situation->lost_bytes);
	}
	if (situation->incomplete)
		assert_contains(json_text(report, "/incomplete/0"), situation->incomplete);
	else if (!situation->errors)
		assert_int_equal(json_length(report, "/incomplete"), 0);
	if (fails)
		check_stacks(situation);
}

static struct outcome run_under(const struct situation *situation, const char *recorder)
{
	return run_expecting(situation->status, "ulimit -c 0; %s exec %s %s",
	                     situation->prepare ? situation->prepare : "", recorder,
	                     situation->command ? situation->command : "./app");
}

static void check_situation(void **state)
{
	static const char *const recorders[] = { "heaptrace record -o t.bin",
		                                 "heaptrace record -o t.bin --mode=release" };
	const struct situation *situation = *state;
	bool misuses_heap = situation->debug_only ||
	                    (situation->errors && strcmp(situation->errors, "crash") != 0);
	char *source = xasprintf("%s/tests/programs/%s", getenv("SOURCE_DIR"), situation->source);
	char *flags = concat("-O1 ", situation->flags, NULL);

	setenv("SOURCE", source, true);
	build_program(situation->source, flags);
	free(source);
	free(flags);
	if (situation->needs && run("%s", situation->needs).status)
		skip();
#ifdef __SANITIZE_ADDRESS__
	/* A sanitized heaptrace refuses to start behind another allocator. */
	if (situation->prepare && strstr(situation->prepare, "LD_PRELOAD"))
		skip();
#endif
	struct outcome alone = misuses_heap ? (struct outcome){ 0 } : run_under(situation, "");

	for (size_t i = 0; i < (misuses_heap ? 1 : COUNT_OF(recorders)); i++) {
		struct outcome recorded = run_under(situation, recorders[i]);

		if (!misuses_heap) {
			assert_string_equal(recorded.out, alone.out);
			assert_contains(recorded.err, alone.err);
		}
		check_report(situation);
	}
}

/* An argument picks the situations whose names match it, as in 'threads.c*'. */
int main(int argc, char **argv)
{
	static struct CMUnitTest tests[COUNT_OF(situations)];

	for (size_t i = 0; i < COUNT_OF(situations); i++) {
		const struct situation *situation = &situations[i];

		tests[i] = (struct CMUnitTest){
			xasprintf("%s: %s %s", situation->source,
			          situation->command ? situation->command : "./app",
			          situation->flags ? situation->flags : ""),
			check_situation, scratch_enter, scratch_leave, (void *)situation
		};
	}
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
