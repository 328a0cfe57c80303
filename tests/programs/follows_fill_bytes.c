/* Crashes through a pointer that it loads from a new block, a freed one, or a guard. */
#include <stdlib.h>
#include <string.h>

struct node {
	struct node *next;
	long value;
};

int main(int count, char **arguments)
{
	struct node *node = malloc(sizeof *node);

	if (count < 2)
		return 2;
	if (strcmp(arguments[1], "freed") == 0)
		free(node);
	if (strcmp(arguments[1], "guard") == 0)
		node++;
	if (strcmp(arguments[1], "low") == 0)
		node->next = (struct node *)16;
	return (int)node->next->value;
}
