/* Programs whose threads come, go and are still busy at the end. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "detached_threads_alive_at_exit.c", LOSES(0, 0) },
	{ "main_thread_exits_first.c", LOSES(1, 104) },
	{ "threads.c", "./app thousands", LEAKS },
	{ "threads.c", "./app hundreds_parked", LEAKS },
	{ "threads.c", "./app tiny_stack_exits", LEAKS },
	{ "threads.c", "./app stale_in_dead_stack", LEAKS },
	{ "threads.c", "./app dead_stacks_share_a_mapping", LOSES(8, 320) },
	{ "threads.c", "./app lent_stack_is_used_again", LOSES(0, 0) },
	{ "threads.c", "./app stale_in_parked_register", LEAKS },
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
	{ "threads.c", "./app cancelled_at_any_moment", LOSES(0, 0) },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
