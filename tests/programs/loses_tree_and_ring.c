/* Loses a tree that is built from the leaves up, and a ring whose links each own a label. */
#include <stdlib.h>
#include <string.h>

struct node {
	struct node *left, *right;
};

struct link {
	struct link *next;
	char *label;
};

static struct node *join(struct node *left, struct node *right)
{
	struct node *node = malloc(sizeof *node);

	*node = (struct node){ left, right };
	return node;
}

static void lose_tree(void)
{
	struct node *nodes[8] = { 0 };

	for (int i = 7; i > 0; i--)
		nodes[i] = i < 4 ? join(nodes[2 * i], nodes[2 * i + 1]) : join(NULL, NULL);
	explicit_bzero(nodes, sizeof nodes);
}

static void lose_ring(void)
{
	struct link *links[3];

	for (int i = 0; i < 3; i++)
		links[i] = calloc(1, sizeof(struct link));
	for (int i = 0; i < 3; i++)
		*links[i] = (struct link){ links[(i + 1) % 3], strdup("ring") };
	explicit_bzero(links, sizeof links);
}

int main(void)
{
	lose_tree();
	lose_ring();
	return 0;
}
