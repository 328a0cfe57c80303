/* Of its 5 allocations, the 24 and the 300 bytes stay. glibc logs them if MALLOC_TRACE is set. */
#include <mcheck.h>
#include <stdint.h>
#include <stdlib.h>

static void *volatile kept;

static void make_row(void)
{
	kept = malloc(24);
}

int main(void)
{
	volatile size_t too_much = PTRDIFF_MAX;

	mtrace();
	make_row();
	kept = calloc(10, 10);
	kept = realloc(kept, 300);
	for (int i = 0; i < 2; i++) {
		kept = malloc(1000);
		free(kept);
	}
	kept = malloc(too_much);
	return 0;
}
