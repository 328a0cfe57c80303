#include "guest/loader/next.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "shared/base/compiler.h"
#include "shared/system/glibc.h"

#include <errno.h>
#include <sys/param.h>

struct next_allocator next_allocator;

/* A static program has no other allocator. */
static void *refuse(void)
{
	return NULL;
}

static void *find_next(const struct link_map *map, const char *name)
{
	map = linking_next_definer(map, name);
	void *function = dynamic_find(map ? map : glibc_object().map, name);

	return function ? function : (void *)refuse;
}

void next_start(const struct link_map *map)
{
	next_allocator = (struct next_allocator){
		.malloc = find_next(map, "malloc"),
		.free = find_next(map, "free"),
		.calloc = find_next(map, "calloc"),
		.realloc = find_next(map, "realloc"),
		.posix_memalign = find_next(map, "posix_memalign"),
		.usable_size = find_next(map, "malloc_usable_size"),
	};
	next_allocator.module = dynamic_module_of((const void *)next_allocator.malloc);
	next_allocator.is_glibc = next_allocator.module == glibc_object().map;
	next_allocator.knows_sizes = dynamic_module_of((const void *)next_allocator.usable_size) ==
	                             next_allocator.module;
}

const char *const heap_call_names[HEAP_CALL_NAMES] = {
	"malloc",         "free",          "calloc", "realloc", "memalign",
	"posix_memalign", "aligned_alloc", "valloc", "pvalloc", "malloc_usable_size",
};

void next_redirect_libc(void)
{
	dynamic_redirect(glibc_object().map, heap_call_names, HEAP_CALL_NAMES, dynamic_find_own);
}

void *next_allocate_aligned(size_t size, unsigned alignment_log2)
{
	void *block = NULL;
	int error = next_allocator.posix_memalign(
		&block, MAX((size_t)1 << alignment_log2, sizeof(void *)), size);

	if (error)
		errno = ENOMEM;
	return block;
}

size_t next_usable_size(void *pointer)
{
	/* Tested first, so that threads do not fight over the cache line. */
	if (!next_allocator.spare_bytes_are_used)
		next_allocator.spare_bytes_are_used = true;
	return next_allocator.usable_size(pointer);
}
