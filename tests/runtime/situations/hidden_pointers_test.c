/* Blocks that only the second, wider look of the scan finds in use. */
#include "support/situations.h"

#define LISTS_TIMERS .needs = "test -e /proc/self/timers"

static const struct situation situations[] = {
	{ "hidden_pointers.c", "./app packed_list", LEAKS },
	{ "hidden_pointers.c", "./app tagged", LEAKS },
	{ "hidden_pointers.c", "./app tagged_into_middle", LEAKS },
	{ "hidden_pointers.c", "./app signal_stacks", LEAKS },
	{ "hidden_pointers.c", "./app protected_block", LEAKS },
	{ "hidden_pointers.c", "./app protected_mapping", LEAKS },
	{ "hidden_pointers.c", "./app behind_protection_key", .incomplete = "protection key",
	  .needs = "grep -qw ospke /proc/cpuinfo" },
	{ "hidden_pointers.c", "./app in_kernel", LEAKS, LISTS_TIMERS },
	{ "hidden_pointers.c", "./app in_kernel_when_confined", LEAKS, LISTS_TIMERS },
	{ "hidden_pointers.c", "./app dangling_table", LOSES(100, 4000), .debug_only = true },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
