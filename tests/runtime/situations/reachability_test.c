/* Programs that keep pointers in odd places, or leave stale ones behind. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "leaked_ring_with_payloads.c", LOSES(6, 216) },
	{ "libc_caches_left_at_exit.c", LOSES(0, 0) },
	{ "live_block_has_guard_page.c", LOSES(0, 0) },
	{ "mmap_arena_holds_pointers.c", LOSES(0, 0) },
	{ "only_interior_pointers_remain.c", LOSES(0, 0) },
	{ "stale_copies_in_dead_frame.c", LOSES(1, 96) },
	{ "leaks_just_before_exit.c", .flags = "-O2", LOSES(2, 51) },
	{ "leaks_just_before_exit.c", "./app 24", .flags = "-O2", LOSES(2, 51) },
	{ "leaks_just_before_exit.c", "./app 24 100", .flags = "-O2", LOSES(2, 51) },
	{ "leaks_just_before_exit.c", "./app 500 100", .flags = "-O2", LOSES(2, 527) },
	{ "leaks_just_before_exit.c", "./app 1000 20000", .flags = "-O2", LOSES(2, 1027) },
	{ "leaks_just_before_exit.c", "./app 5000 100", .flags = "-O2", LOSES(2, 5027) },
	{ "leaks_just_before_exit.c", "./app 24 100 realloc", .flags = "-O2", LOSES(2, 51) },
	{ "wiped_frames.cpp", .flags = "-O2 -Wl,-z,now", LOSES(0, 0) },
	{ "odd_roots.c", "./app suspended_coroutine", LEAKS },
	{ "odd_roots.c", "./app exit_in_coroutine", LEAKS },
	{ "odd_roots.c", "./app coroutine_inside_frame", LEAKS },
	{ "odd_roots.c", "./app coroutine_inside_thread_frame", LEAKS },
	{ "odd_roots.c", "./app exit_on_alternate_stack", LEAKS },
	{ "odd_roots.c", "./app generated_code", LEAKS, .functions = "drop_block" },
	{ "odd_roots.c", "./app sbrk_arena", LEAKS },
	{ "odd_roots.c", "./app shared_memory_file", LEAKS },
	{ "odd_roots.c", "./app thread_specific_data", LEAKS },
	{ "odd_roots.c", "./app spare_bytes", LEAKS },
	{ "odd_roots.c", "./app stale_in_reused_block", LEAKS },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
