/* Programs on which a debug heap could spend far more memory or work than glibc's does. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "strains_the_heap.c", "./app shrinks_by_pages", .debug_only = true },
	{ "strains_the_heap.c", "./app grows_untouched", .debug_only = true },
	{ "strains_the_heap.c", "./app barely_touches 100000", .debug_only = true },
	{ "strains_the_heap.c", "./app barely_touches 1000000", .debug_only = true },
	{ "strains_the_heap.c", "./app takes_big_buffers", .debug_only = true },
	{ "strains_the_heap.c", "./app reuses_touched_pages", .debug_only = true },
	{ "strains_the_heap.c", "./app misuses_untouched", .debug_only = true,
	  .errors = "overflow write-after-free" },
	{ "strains_the_heap.c", "./app scans_without_touching", LEAKS },
	{ "strains_the_heap.c", "./app has_many_threads", .debug_only = true, LEAKS },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
