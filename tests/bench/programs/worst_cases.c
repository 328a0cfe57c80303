/* Each pattern does little but what costs heaptrace most. The argument names one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct node {
	struct node *left, *right;
};

static void *volatile sink;

/* A list, or a full tree in which each node has a stack of its own. */
static __attribute__((noinline)) struct node *build(int depth, int is_tree)
{
	if (!depth)
		return NULL;
	struct node *node = malloc(sizeof *node);

	node->left = build(depth - 1, is_tree);
	node->right = is_tree ? build(depth - 1, is_tree) : NULL;
	return node;
}

static __attribute__((noinline)) void destroy(struct node *node)
{
	if (!node)
		return;
	destroy(node->left);
	destroy(node->right);
	free(node);
}

static void recursion(void)
{
	for (int i = 0; i < 200; i++)
		destroy(build(10000, 0));
}

static void tree(void)
{
	for (int i = 0; i < 20; i++)
		destroy(build(17, 1));
}

static void forks(void)
{
	struct node *root = build(18, 1);

	for (int i = 0; i < 40; i++) {
		if (fork() == 0)
			_exit(0);
		wait(NULL);
	}
	destroy(root);
}

static void buffers(void)
{
	for (size_t i = 0; i < 500000; i++) {
		char *buffer = malloc(4096 + i * 7919 % 61440);

		buffer[0] = 1;
		sink = buffer;
		free(buffer);
	}
}

/* Every byte has the value of freed memory. */
static void marks(void)
{
	const size_t size = 4 << 20;
	volatile unsigned char *bytes = memset(malloc(size), 0xDD, size);
	unsigned hash = 0;

	for (size_t i = 0; i < 20 * size; i++)
		hash = hash * 33 + bytes[i % size];
	printf("%u\n", hash);
	free((void *)bytes);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} patterns[] = { { "recursion", recursion },
		         { "tree", tree },
		         { "forks", forks },
		         { "buffers", buffers },
		         { "marks", marks } };

	for (size_t i = 0; argc == 2 && i < sizeof patterns / sizeof *patterns; i++) {
		if (strcmp(patterns[i].name, argv[1]) == 0) {
			patterns[i].run();
			return 0;
		}
	}
	return 2;
}
