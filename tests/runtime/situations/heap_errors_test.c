/* Programs that misuse the heap. */
#include "support/situations.h"

static const struct situation situations[] = {
	{ "double_free_after_realloc_zero.c", .errors = "double-free" },
	{ "free_of_advanced_pointer.c", .errors = "invalid-free", SOME_LEAKS },
	{ "new_array_released_with_free.cpp", .errors = "mismatched-free" },
	{ "overflow_then_sigkill.c", .status = 137, .errors = "overflow" },
	{ "underflow_in_block_never_freed.c", .errors = "underflow" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
