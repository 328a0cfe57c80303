/* A leak six calls below the feature that causes it. With an argument, another feature does. */
#include <stdlib.h>

#define CALLS(name, callee)                                                                        \
	static __attribute__((noinline)) void name(void)                                           \
	{                                                                                          \
		callee();                                                                          \
		calls++;                                                                           \
	}

static volatile int calls;
static void *volatile sink;

static __attribute__((noinline)) void first(void)
{
	sink = calloc(1, 24);
	sink = NULL;
}

CALLS(second, first)
CALLS(third, second)
CALLS(fourth, third)
CALLS(fifth, fourth)

static __attribute__((noinline)) void parse(void)
{
	fifth();
}

CALLS(old_feature, parse)

static __attribute__((noinline)) void new_feature(void)
{
	parse();
	calls--;
}

int main(int argc, char **argv)
{
	if (argc == 1)
		old_feature();
	else
		new_feature();
	return 0;
}
