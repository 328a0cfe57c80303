/* `scale SHAPE COUNT` makes one of a heap tool's tables or logs as large as asked. */
#include <stdlib.h>
#include <string.h>

struct node {
	struct node *next;
};

static void *volatile sink;
static struct node *volatile head;

static void churn(long events)
{
	static void *volatile window[1024];

	for (long i = 0; i < events / 2; i++) {
		free(window[i % 1024]);
		window[i % 1024] = malloc(16 + i % 97);
	}
}

static void hold(long count)
{
	void **blocks = malloc(count * sizeof *blocks);

	sink = blocks;
	for (long i = 0; i < count; i++)
		blocks[i] = malloc(16 + i % 32);
}

static void link_list(long count)
{
	for (long i = 0; i < count; i++) {
		struct node *node = malloc(sizeof *node);

		node->next = head;
		head = node;
	}
}

/* Each bit of `path` chooses between two calls, so that each path has a stack of its own. */
static __attribute__((noinline)) void descend(long path)
{
	if (path == 1) {
		sink = malloc(16);
		free(sink);
	} else if (path % 2) {
		descend(path / 2);
		__asm__ volatile(
			"# odd"); /* keeps the two calls from being merged, or made jumps */
	} else {
		descend(path / 2);
		__asm__ volatile("# even");
	}
}

static void branch(long count)
{
	for (long path = 1; path <= count; path++)
		descend(path);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(long count);
	} shapes[] = {
		{ "events", churn }, { "live", hold }, { "list", link_list }, { "stacks", branch }
	};

	for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof shapes[0]; i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].make(atol(argv[2]));
			return 0;
		}
	}
	return 2;
}
