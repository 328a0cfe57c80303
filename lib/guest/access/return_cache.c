#include "guest/access/return_cache.h"

#include "guest/access/code_cache.h"
#include "shared/system/kernel.h"

#include <sys/resource.h>

enum {
	/* Enough that busy threads seldom share an entry. Only the pages in use are touched. */
	USUAL_BYTES = 32 << 20,
	BYTES_UNDER_A_LIMIT = 256 << 10
};

struct return_cache return_cache;

bool return_cache_start(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	kernel_call(SYS_getrlimit, RLIMIT_AS, &limit);
	uint32_t size = limit.rlim_cur == RLIM_INFINITY ? USUAL_BYTES : BYTES_UNDER_A_LIMIT;

	return_cache = (struct return_cache){
		(uint32_t)(uintptr_t)code_cache_map_table(size + PAGE_BYTES, true), size - 1
	};
	return return_cache.address;
}

void return_cache_clear(void)
{
	kernel_call(SYS_madvise, return_cache.address, return_cache.mask + 1 + PAGE_BYTES,
	            MADV_DONTNEED);
}
