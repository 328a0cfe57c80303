/* Functions that an optimiser inlines, clones for a constant, and splits into hot and cold. */
#include "print_stack.h"

static int inner(int value)
{
	return print_stack(value) + 1;
}

static __attribute__((noinline)) int cloned(int value, int constant)
{
	return inner(value) * constant;
}

static __attribute__((cold, noinline)) int rare(int value)
{
	return cloned(value, 7) + 2;
}

__attribute__((noinline)) int split(int value)
{
	if (value > 0)
		return rare(value) + printf("%.0d", 0);
	return 0;
}

int main(int argc, char **argv)
{
	return split(argc) == 0;
}
