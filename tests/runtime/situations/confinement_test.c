/* Programs in sandboxes and namespaces, and under resource limits. */
#include "support/situations.h"

static const struct situation situations[] = {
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
	{ "confined.c", "sh -c 'ulimit -v 100000; ./app leaves_no_address_space'", LEAKS,
	  .debug_only = true },
	{ "confined.c", "./app leak_beside_thread", LEAKS, .prepare = "ulimit -n 20;" },
	{ "confined.c", "./app leak_beside_thread", LEAKS, .prepare = "ulimit -f 1000;" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
