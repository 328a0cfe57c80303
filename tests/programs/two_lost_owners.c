/* Loses a cache (16 bytes) and a table (24). The cache alone holds 100 bytes; both hold 200. */
#include <stdlib.h>

static void *volatile *volatile cache, *volatile *volatile table;

static void make_cache(void)
{
	cache = calloc(2, sizeof *cache);
}

static void make_table(void)
{
	table = calloc(3, sizeof *table);
}

static void fill(void)
{
	cache[0] = malloc(100);
	cache[1] = table[0] = malloc(200);
}

int main(void)
{
	make_cache();
	make_table();
	fill();
	cache = table = NULL;
	return 0;
}
