/*
 * holders SHAPE BLOCKS: keeps that many blocks from a global, and prints its pid. For each line of
 * its input it then prints, in seconds, the longest that it has stood still since the line before.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct node {
	struct node *links[3];
	void *value;
};

struct {
	struct node *first, *last, **buckets;
} store;

static struct node *make_node(void)
{
	struct node *node = calloc(1, sizeof *node);

	node->value = calloc(1, 24);
	return node;
}

/* Chains of a hash table: one pointer to each block, in no order. */
static void fill_table(size_t count)
{
	store.buckets = calloc(count, sizeof(struct node *));
	for (size_t i = 0; i < count; i++) {
		struct node **bucket = &store.buckets[(size_t)random() % count];
		struct node *node = make_node();

		node->links[0] = *bucket;
		*bucket = node;
	}
}

/* Held at both ends, in the order of its addresses: the plain scan's best case. */
static void fill_list(size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct node *node = make_node();

		node->links[1] = store.last;
		*(store.last ? &store.last->links[0] : &store.first) = node;
		store.last = node;
	}
}

/* A table whose entries are in a list too, as in a cache that drops its oldest. */
static void fill_cache(size_t count)
{
	store.buckets = calloc(count, sizeof(struct node *));
	fill_list(count);
	for (struct node *node = store.first; node; node = node->links[0]) {
		struct node **bucket = &store.buckets[(size_t)random() % count];

		node->links[2] = *bucket;
		*bucket = node;
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* It allocates meanwhile, and so also stands still if its log is not read. */
static double longest_pause_until_input(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	double longest = 0;

	for (int is_ready = 0; is_ready <= 0;) {
		double start = now();

		is_ready = poll(&input, 1, 1);
		for (int i = 0; i < 100; i++) {
			void *volatile block = malloc(100);

			free(block);
		}
		longest = now() - start > longest ? now() - start : longest;
	}
	return longest;
}

int main(int argc, char **argv)
{
	char line[16];

	if (argc != 3)
		return 2;
	size_t nodes = strtoul(argv[2], NULL, 10) / 2;

	if (strcmp(argv[1], "table") == 0)
		fill_table(nodes);
	else if (strcmp(argv[1], "list") == 0)
		fill_list(nodes);
	else
		fill_cache(nodes);
	printf("%d\n", getpid());
	while (fflush(stdout) == 0) {
		double pause = longest_pause_until_input();

		if (!fgets(line, sizeof line, stdin))
			break;
		printf("%f\n", pause);
	}
	return 0;
}
