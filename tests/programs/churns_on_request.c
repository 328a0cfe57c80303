/*
 * For each number on its input, replaces that many blocks of random sizes and prints a line. On the
 * way it leaks, keeps a growing list, and once holds far more than ever after.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SLOTS = 512,
	STEPS_PER_LEAK = 20000,
	STEPS_PER_ENTRY = 500,
	SPIKE_BYTES = 3 << 20
};

static void *slots[SLOTS];
static void *volatile sink;
static void **list;

static __attribute__((noinline)) void leak(void)
{
	sink = malloc(40);
	sink = NULL;
}

static __attribute__((noinline)) void remember(void)
{
	void **entry = malloc(24);

	*entry = list;
	list = entry;
}

static __attribute__((noinline)) void spike(void)
{
	sink = malloc(SPIKE_BYTES);
	munmap(mmap(NULL, SPIKE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	       SPIKE_BYTES);
	free(sink);
	sink = NULL;
}

int main(void)
{
	uint64_t state = 1;
	char line[32];

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("%d\n", getpid());
	for (long step = 0; fgets(line, sizeof line, stdin); puts("done")) {
		for (long end = step + atol(line); step < end; step++) {
			state = state * 6364136223846793005U + 1442695040888963407U;
			void **slot = &slots[(state >> 33) % SLOTS];

			free(*slot);
			*slot = calloc(1, state >> 56);
			if (step == 1000)
				spike();
			if (step % STEPS_PER_LEAK == 0)
				leak();
			if (step % STEPS_PER_ENTRY == 0)
				remember();
		}
	}
	return 0;
}
