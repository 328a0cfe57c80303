/* Allocates under random chains of unusual frames, which often repeat, as hot stacks do. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline)) static void

static unsigned long path;
static volatile int sink;

FRAME descend(void);

static void use(const void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME with_alloca(void)
{
	use(alloca(16 + path % 5 * 48));
	descend();
	use(NULL);
}

FRAME realigned(void)
{
	_Alignas(128) char wide[128];

	use(wide);
	use(alloca(1 + path % 3 * 16));
	descend();
	use(wide);
}

FRAME big_frame(void)
{
	char buffer[100000];

	use(buffer);
	descend();
	use(buffer);
}

static void on_signal(int number)
{
	descend();
	sink = number;
}

FRAME in_handler(void)
{
	raise(SIGUSR1);
	use(NULL);
}

static int compare(const void *left, const void *right)
{
	descend();
	return 0;
}

FRAME through_libc(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof *pair, compare);
}

FRAME recurse(unsigned long depth)
{
	if (depth)
		recurse(depth - 1);
	else
		descend();
	sink++;
}

/* Allocates on the way down past the depth limit, and on the way back. */
FRAME dive(unsigned long depth)
{
	if (depth % 7 == 0)
		free(malloc(1));
	if (depth)
		dive(depth - 1);
	if (depth % 7 == 0)
		free(malloc(1));
	sink++;
}

/* These two differ in nothing but their return addresses. */
FRAME short_recursion(void)
{
	recurse(2);
	sink++;
}

FRAME twin_recursion(void)
{
	recurse(2);
	sink--;
}

FRAME takes_many(int count, ...)
{
	free(malloc(1));
	sink += count;
}

#define EIGHT_TIMES(statement)                                                                     \
	statement statement statement statement statement statement statement statement

/* Its calls push arguments, which makes its unwind entry long. They are first made in no order. */
FRAME with_long_entry(void)
{
	EIGHT_TIMES(EIGHT_TIMES(if (rand() % 4 == 0) takes_many(1, 2, 3, 4, 5, 6, 7, 8, 9);
	                        if (rand() % 4 == 0) takes_many(1, 2, 3, 4, 5, 6, 7);))
}

FRAME descend(void)
{
	static void (*const shapes[])(void) = { with_alloca,   realigned,    big_frame,
		                                in_handler,    through_libc, short_recursion,
		                                twin_recursion };
	unsigned long choice = path % 7;

	free(malloc(8));
	path /= 7;
	if (path)
		shapes[choice]();
	free(malloc(8));
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };

	sigaction(SIGUSR1, &action, NULL);
	for (int i = 0; i < 4000; i++) {
		path = (unsigned long)rand() % (i % 2 ? 49 : 100000);
		recurse(i % 500 ? 0 : 900 + i / 5);
	}
	for (int i = 0; i < 20; i++)
		with_long_entry();
	dive(2500);
	return 0;
}
