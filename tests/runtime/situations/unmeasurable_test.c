/* Programs that cannot be measured, and so must never pass. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "executable_has_own_malloc.c", .incomplete = "its own malloc" },
	{ "endings.c", "./app by_signal 9", 137, .incomplete = "killed" },
	{ "endings.c", "./app by_system_call", 6, .incomplete = "scan" },
	{ "processes.c", "./app child_is_killed_by_parent", .incomplete = "killed" },
	{ "processes.c", "./app leak", .flags = "-static", .incomplete = "statically linked" },
	{ "processes.c", "sh -c './app leak; true'", .flags = "-static-pie",
	  .incomplete = "statically linked" },
	{ "processes.c", "./app leak", AS_ROOT, .prepare = "chown 65534 app; chmod u+s app;",
	  .incomplete = "setuid" },
	{ "exits_at_once_32.c", .status = 7, .flags = "-m32 -nostdlib -static",
	  .needs = "./app || test $? = 7", .incomplete = "32-bit" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address", .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address -static-libasan",
	  .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", BY_CLANG("-x c -fsanitize=address"),
	  .incomplete = "sanitizer" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
