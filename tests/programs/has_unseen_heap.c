/* Some of its blocks come from where heaptrace cannot see. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef OWN_MALLOC
static char pool[1 << 20];
static size_t used;

void *malloc(size_t size)
{
	used += (size + 15) / 16 * 16;
	return pool + sizeof pool - used;
}
#endif

#ifdef OWN_FREE
void free(void *block)
{
	(void)block;
}
#endif

void *volatile kept;

int main(int argc, char **argv)
{
	kept = malloc(5);
	if (argc > 1)
		return !dlmopen(*argv[1] == 'n' ? LM_ID_NEWLM : LM_ID_BASE, "libm.so.6", RTLD_NOW);
	kept = aligned_alloc(64, 64);
	return 0;
}
