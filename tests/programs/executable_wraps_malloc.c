/* The executable counts calls to malloc, passes them to glibc's inner name, and loses a block. */
#include "situation.h"

void *__libc_malloc(size_t size);

static volatile int calls;

void *malloc(size_t size)
{
	calls++;
	return __libc_malloc(size); /* WRAPPER */
}

int main(void)
{
	free(realloc(strdup("counted"), 100));
	leak(); /* SITE */
	return calls != 2;
}
