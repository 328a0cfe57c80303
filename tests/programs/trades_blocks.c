/* Short-lived threads pass blocks of every size to each other, and resize and free them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum {
	SLOTS = 64,
	MAX_THREADS = 48,
	STEPS = 20000
};

static _Atomic(char *) slots[SLOTS];

static void *trade(void *argument)
{
	unsigned seed = (unsigned)(uintptr_t)argument;

	for (int step = 0; step < STEPS; step++) {
		int draw = rand_r(&seed);
		size_t size = 1 + (size_t)rand_r(&seed) %
		                          (draw % 2000 ? draw % 50 ? 200 : 9000 : 6000000);
		char *block = atomic_exchange(&slots[draw % SLOTS], malloc(size));

		if (block && draw % 5 == 0)
			block = atomic_exchange(&slots[(draw + 1) % SLOTS], realloc(block, size));
		free(block);
	}
	return NULL;
}

/* Takes how many threads run at once. */
int main(int argc, char **argv)
{
	uintptr_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 6;

	for (uintptr_t wave = 0; wave < MAX_THREADS / count; wave++) {
		pthread_t threads[MAX_THREADS];

		for (uintptr_t i = 0; i < count; i++)
			pthread_create(&threads[i], NULL, trade, (void *)(wave * count + i));
		for (uintptr_t i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	}
	for (int i = 0; i < SLOTS; i++)
		free(slots[i]);
	return 0;
}
