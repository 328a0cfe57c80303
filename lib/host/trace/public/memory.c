#include "host/trace/public/memory.h"

#include "host/util/memory.h"

#include <setjmp.h>

static _Thread_local jmp_buf without_memory;

bool run_while_memory_lasts(void (*work)(void *context), void *context)
{
	if (setjmp(without_memory))
		return false;
	work(context);
	return true;
}

void xmalloc_failed(size_t size)
{
	(void)size;
	longjmp(without_memory, 1);
}

static void *checked(void *memory)
{
	if (!memory)
		xmalloc_failed(0);
	return memory;
}

void *xrealloc(void *memory, size_t size)
{
	return checked(realloc(memory, size ? size : 1));
}

void *xmalloc(size_t size)
{
	return xrealloc(NULL, size);
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}
