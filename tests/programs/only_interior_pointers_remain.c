/*
 * Live blocks are known only by a pointer past a small header and by a pointer with a tag in its
 * low bit.
 */
#include "scrub.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static char *volatile text;
static volatile uintptr_t tagged;

__attribute__((noinline)) static void build(void)
{
	char *raw = calloc(1, 3 + 20);

	raw[0] = 5;
	text = strcpy(raw + 3, "hello");
	tagged = (uintptr_t)calloc(1, 32) | 1;
}

int main(void)
{
	build();
	scrub();
	return 0;
}
