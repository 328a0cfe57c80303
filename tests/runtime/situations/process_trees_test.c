/* Programs that fork, spawn and exec. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "exec_with_empty_environment.c", LOSES(1, 88) },
	{ "fork_while_threads_allocate.c", LOSES(0, 0) },
	{ "forked_workers_each_leak.c", LOSES(3, 600) },
	{ "shell_wrapper_starts_leaky_child.c", LOSES(1, 72) },
	{ "processes.c", "./app by_vfork", LEAKS },
	{ "processes.c", "./app vfork_child_exits", LEAKS },
	{ "processes.c", "./app by_posix_spawn", LEAKS },
	{ "processes.c", "./app by_pidfd_spawn", LEAKS, .needs = "./app by_pidfd_spawn" },
	{ "processes.c", "./app by_system", LEAKS },
	{ "processes.c", "./app by_popen", LEAKS },
	{ "processes.c", "./app by_popen_never_closed", LEAKS },
	{ "processes.c", "./app by_fexecve", LEAKS },
	{ "processes.c", "./app by_underscore_fork", LEAKS, .needs = "./app by_underscore_fork" },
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
	{ "processes.c", "$(grep -aom1 '/[[:graph:]]*/ld-linux[[:graph:]]*' app) ./app leak", LEAKS,
	  .functions = "drop_block" },
	{ "processes.c", "./app leak", LEAKS, .flags = "-no-pie -fno-pie" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
