/* Keeps memory by a tagged pointer, in a pool's pieces, from many stacks, and in a child. */
#include <heaptrace/heaptrace.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static uintptr_t *boxes;
static void *arena[8];
static void **piece;
static void *leaves[1 << 12];

static void *make_value(size_t size)
{
	return calloc(1, size);
}

static void fill_boxes(void)
{
	boxes = malloc(sizeof *boxes);
	*boxes = (uintptr_t)make_value(70000) | (uintptr_t)0xFFF9 << 48;
}

static void cut_piece(void)
{
	piece = arena + 2;
	heaptrace_pool_alloc(arena, piece, 16);
	*piece = make_value(60000);
}

/* Each leaf has a stack of its own, and there are more of those than a trace stores paths. */
static void descend(void **leaf, size_t count)
{
	if (count == 1) {
		*leaf = make_value(10);
		return;
	}
	descend(leaf, count / 2);
	descend(leaf + count / 2, count / 2);
}

int main(void)
{
	fill_boxes();
	cut_piece();
	descend(leaves, sizeof leaves / sizeof *leaves);
	if (fork() != 0)
		wait(NULL);
	return 0;
}
