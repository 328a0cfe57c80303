/* Programs that use or replace the rarer allocation functions. */
#include "support/situations.h"

static const struct situation situations[] = {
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
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
