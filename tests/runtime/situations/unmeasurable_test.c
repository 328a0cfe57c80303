/* Programs that cannot be measured, and so must never pass. */
#include "support/situations.h"

#define BY_MUSL                                                                                                       \
	.prepare =                                                                                                    \
		"musl-gcc -w -D_GNU_SOURCE \"$SOURCE\" -o musl; echo '#!./musl cancelled' >script; chmod +x script;", \
	.needs = "command -v musl-gcc", .incomplete = "musl"

/* A glibc whose thread descriptor has no list, as far as it tells. */
#define WITH_UNKNOWN_GLIBC                                                                         \
	.prepare = "test -e libc.so.6 || for file in $(LD_TRACE_LOADED_OBJECTS=1 ./app | "         \
		   "grep -oE '/.*/lib(c|pthread)[.]so[.0-9]*'); do "                               \
		   "sed s/_db_pthread_list/_db_pthread_gone/ $file >${file##*/}; done;",           \
	.flags = "-Wl,-rpath,$PWD"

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
	{ "threads.c", "./musl cancelled", BY_MUSL },
	{ "threads.c", "sh -c './musl cancelled; true'", BY_MUSL },
	{ "threads.c", "./script", BY_MUSL },
	{ "threads.c", "./app stale_in_dead_stack", WITH_UNKNOWN_GLIBC, .incomplete = "glibc" },
	{ "processes.c", "env GLIBC_TUNABLES=glibc.mem.tagging=3 ./app leak",
	  .needs = "grep -qw mte /proc/cpuinfo", .incomplete = "memory tagging" },
#ifdef __x86_64__
	{ "exits_at_once_32.c", .status = 7, .flags = "-m32 -nostdlib -static",
	  .needs = "./app || test $? = 7", .incomplete = "32-bit" },
#endif
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address", .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=address -static-libasan",
	  .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", .flags = "-fsanitize=leak", .incomplete = "sanitizer" },
	{ "libc_caches_left_at_exit.c", BY_CLANG("-x c -fsanitize=address"),
	  .incomplete = "sanitizer" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
