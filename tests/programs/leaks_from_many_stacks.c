/* Loses a block at the end of each of 65,536 different call stacks. */
#include <stdlib.h>

static void branch(int depth);

static void left(int depth)
{
	branch(depth - 1);
}

static void right(int depth)
{
	branch(depth - 1);
}

static void branch(int depth)
{
	if (!depth) {
		*(char *)malloc(8) = 0;
		return;
	}
	left(depth);
	right(depth);
}

int main(void)
{
	branch(16);
	return 0;
}
