/* glibc's statistics, which in debug mode must count the blocks of our heap. */
#include "guest/core/settings.h"
#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "shared/system/slow_lock.h"

#include <errno.h>
#include <malloc.h>

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
	size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks,
		keepcost;
};

struct mallinfo2 mallinfo2(void);
#endif

/* NULL where we are to answer. */
static void *in_release_mode(const char *name)
{
	runtime_start();
	return settings.is_debug ? NULL : original_named(name);
}

static void count_block(const struct heap_block *block, void *bytes)
{
	*(size_t *)bytes += ROUND_UP(MAX(block->size, 1), (size_t)1 << MIN_ALIGNMENT_LOG2);
}

/* Guards and the quarantine are not the program's, and do not show. */
static size_t bytes_in_use(void)
{
	struct thread *thread = thread_enter();
	size_t bytes = 0;

	if (!thread)
		return 0;
	slow_lock();
	heap_walk(count_block, &bytes);
	slow_unlock();
	thread_leave(thread);
	return bytes;
}

EXPORTED struct mallinfo2 mallinfo2(void)
{
	struct mallinfo2 (*next)(void) = in_release_mode(__func__);

	if (next)
		return next();
	size_t bytes = bytes_in_use();

	return (struct mallinfo2){ .arena = bytes, .uordblks = bytes };
}

EXPORTED struct mallinfo mallinfo(void)
{
	struct mallinfo (*next)(void) = in_release_mode(__func__);

	if (next)
		return next();
	int bytes = (int)bytes_in_use();

	return (struct mallinfo){ .arena = bytes, .uordblks = bytes };
}

EXPORTED void malloc_stats(void)
{
	void (*next)(void) = in_release_mode(__func__);

	if (next) {
		next();
		return;
	}
	size_t bytes = bytes_in_use();

	fprintf(stderr, "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
	        bytes, bytes);
}

EXPORTED int malloc_info(int options, FILE *stream)
{
	int (*next)(int, FILE *) = in_release_mode(__func__);

	if (next)
		return next(options, stream);
	if (options)
		return EINVAL;
	fprintf(stream,
	        "<malloc version=\"1\">\n<system type=\"current\" size=\"%zu\"/>\n</malloc>\n",
	        bytes_in_use());
	return 0;
}
