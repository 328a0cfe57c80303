/* Preloaded, it makes glibc log an unmodified program's allocations to $MALLOC_TRACE. */
#include <mcheck.h>

__attribute__((constructor)) static void start(void)
{
	mtrace();
}
