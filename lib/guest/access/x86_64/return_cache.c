#include "guest/access/x86_64/return_cache.h"

#include "guest/access/code_cache.h"
#include "shared/system/kernel.h"

#include <sys/resource.h>

enum {
	/* Enough that busy threads seldom share an entry. Only the pages in use are touched. */
	USUAL_BYTES = 32 << 20,
	BYTES_UNDER_A_LIMIT = 256 << 10,
	/* A load waits for an earlier store with the same place in its page, such as the stack's.
	 */
	SKEW = PAGE_BYTES / 2
};

struct return_cache return_cache;

bool return_cache_start(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	kernel_call(SYS_getrlimit, RLIMIT_AS, &limit);
	uint32_t size = limit.rlim_cur == RLIM_INFINITY ? USUAL_BYTES : BYTES_UNDER_A_LIMIT;

	uintptr_t start = (uintptr_t)code_cache_map_table(size + PAGE_BYTES, true);

	return_cache = (struct return_cache){ (uint32_t)start + SKEW, size - 1 };
	return start;
}

void return_cache_clear(void)
{
	kernel_call(SYS_madvise, return_cache.address - SKEW, return_cache.mask + 1 + PAGE_BYTES,
	            MADV_DONTNEED);
}
