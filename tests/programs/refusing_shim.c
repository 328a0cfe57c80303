/* A library to preload, which refuses one size and passes all else on. */
#include <dlfcn.h>
#include <stddef.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
#ifdef BY_INNER_NAME
	void *(*next)(size_t) = __libc_malloc;
#else
	void *(*next)(size_t) = dlsym(RTLD_NEXT, "malloc");
#endif

	return size == 4321 ? NULL : next(size);
}
