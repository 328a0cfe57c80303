/* One call site for each question that the profile answers. The argument scales the spike. */
#include <stdlib.h>

enum {
	ROUNDS = 1000
};

static void *cache[ROUNDS];

static void *xmalloc(size_t size)
{
	void *block = malloc(size);

	if (!block)
		abort();
	return block;
}

static void *app_malloc(size_t size)
{
	return xmalloc(size);
}

/* Large, but gone before the peak. */
static void load_early(void)
{
	free(xmalloc(500000));
}

static void spike(size_t size)
{
	free(app_malloc(size));
}

static void churn(void)
{
	for (int i = 0; i < 3; i++)
		free(xmalloc(24));
}

static void remember(int round)
{
	cache[round] = app_malloc(100);
}

static void build_text(void)
{
	char *text = NULL;

	for (size_t size = 1; size <= 41; size++)
		text = realloc(text, size);
	free(text);
}

/* Rises and falls again and again. */
static void batch(int round)
{
	static void *pending[10];

	pending[round % 10] = xmalloc(50);
	for (int i = 0; round % 10 == 9 && i < 10; i++)
		free(pending[i]);
}

int main(int argc, char **argv)
{
	load_early();
	build_text();
	for (int round = 0; round < ROUNDS; round++) {
		if (round == ROUNDS / 2)
			spike(argc > 1 ? strtoul(argv[1], NULL, 10) : 1000000);
		batch(round);
		remember(round);
		churn();
	}
	for (int round = 0; round < ROUNDS; round++)
		free(cache[round]);
	return 0;
}
