/* Programs whose malloc is not glibc's. */
#include "support/situations.h"

#define JEMALLOC "libjemalloc.so.2"
#define MIMALLOC "libmimalloc.so"
#define TCMALLOC "libtcmalloc_minimal.so.4"
#define LINKS(library) .flags = "-Wl,--no-as-needed,-z,now -l:" library, WITH_LIBRARY(library)
#define PRELOADS(library) .prepare = "export LD_PRELOAD=" library ";", WITH_LIBRARY(library)
#define PRELOADS_OWN(source, flags)                                                                \
	.prepare = "gcc -w -shared -fPIC " flags " \"$PROGRAMS\"/" source " -o own.so;"            \
		   "export LD_PRELOAD=$PWD/own.so;"

static const struct situation situations[] = {
	{ "other_allocators.c", "./app plain", LEAKS },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(JEMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(MIMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS, PRELOADS(TCMALLOC) },
	{ "other_allocators.c", "./app plain", LEAKS,
	  PRELOADS_OWN("minimal_allocator.c", "-fno-builtin") },
	{ "processes.c", "./app leak", LEAKS, PRELOADS_OWN("executable_wraps_malloc.c", "") },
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
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
