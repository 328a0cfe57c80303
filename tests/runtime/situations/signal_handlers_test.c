/* Programs whose signal handlers interrupt, or leave, the allocator. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "signal_handler_exits_during_malloc.c", LOSES(0, 0) },
	{ "handlers.c", "./app allocates_inside_malloc", LEAKS },
	{ "handlers.c", "./app jumps_out_of_malloc", .debug_only = true, SOME_LEAKS,
	  .functions = "drop_block" },
	{ "handlers.c", "./app recovers_from_faults", LEAKS },
	{ "handlers.c", "./app sees_only_its_own_state", .prepare = "trap '' HUP PIPE;" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
