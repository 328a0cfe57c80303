/*
 * Three nodes that point at each other in a ring, each owning a payload, are all dropped at
 * once.
 */
#include "scrub.h"

#include <stdlib.h>

struct node {
	struct node *next;
	char *payload;
};

__attribute__((noinline)) static void build_ring(void)
{
	struct node *volatile nodes[3];

	for (int i = 0; i < 3; i++) {
		nodes[i] = calloc(1, 32);          /* SITE */
		nodes[i]->payload = calloc(1, 40); /* SITE */
	}
	for (int i = 0; i < 3; i++)
		nodes[i]->next = nodes[(i + 1) % 3];
}

int main(void)
{
	build_ring();
	scrub();
	return 0;
}
