/* The C entry points, with glibc's treatment of odd arguments. */
#include "guest/core/calls.h"
#include "guest/core/settings.h"
#include "guest/hooks/start.h"
#include "shared/system/glibc.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

EXPORTED void cfree(void *pointer);
EXPORTED void free_sized(void *pointer, size_t size);
EXPORTED void free_aligned_sized(void *pointer, size_t alignment, size_t size);

/* These two are apart, so that malloc and free make only tail calls and save no registers. */
static NOINLINE void *begin_and_malloc(uintptr_t pc, uintptr_t sp, uintptr_t fp, size_t size)
{
	return call_allocate(begin_heap_call((struct call_site){ pc, sp, fp }), size, 0,
	                     CALL_MALLOC);
}

static NOINLINE void begin_and_free(uintptr_t pc, uintptr_t sp, uintptr_t fp, void *pointer)
{
	call_free(begin_heap_call((struct call_site){ pc, sp, fp }), pointer, CALL_FREE);
}

EXPORTED void *malloc(size_t size)
{
	struct call_site site = CALL_SITE();

	if (heap_call_needs_beginning(site))
		return begin_and_malloc(site.pc, site.sp, site.fp, size);
	return call_allocate(access_program_site(site), size, 0, CALL_MALLOC);
}

EXPORTED void free(void *pointer)
{
	struct call_site site = CALL_SITE();

	if (heap_call_needs_beginning(site))
		begin_and_free(site.pc, site.sp, site.fp, pointer);
	else
		call_free(access_program_site(site), pointer, CALL_FREE);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		total = SIZE_MAX;
	return call_allocate(HOOK_CALL_SITE(), total, 0, CALL_CALLOC);
}

EXPORTED void *realloc(void *pointer, size_t size)
{
	return call_reallocate(HOOK_CALL_SITE(), pointer, size);
}

static bool is_power_of_two(size_t value)
{
	return value && powerof2(value);
}

static ALWAYS_INLINE void *allocate_aligned(struct call_site site, size_t alignment, size_t size,
                                            enum heap_call call)
{
	if (alignment > SIZE_MAX / 2 + 1) {
		errno = EINVAL;
		return NULL;
	}
	unsigned rounded_up = alignment > 1 ? 64 - (unsigned)__builtin_clzll(alignment - 1) : 0;

	return call_allocate(site, size, rounded_up, call);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return allocate_aligned(HOOK_CALL_SITE(), alignment, size, CALL_MEMALIGN);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	/* Older versions round the alignment up, as memalign does. */
	if (!is_power_of_two(alignment) && glibc_is_at_least("2.38")) {
		errno = EINVAL;
		return NULL;
	}
	return allocate_aligned(HOOK_CALL_SITE(), alignment, size, CALL_ALIGNED_ALLOC);
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
	if (!is_power_of_two(alignment) || alignment < sizeof(void *))
		return EINVAL;
	void *block = allocate_aligned(HOOK_CALL_SITE(), alignment, size, CALL_POSIX_MEMALIGN);

	if (!block)
		return ENOMEM;
	*result = block;
	return 0;
}

EXPORTED void *valloc(size_t size)
{
	return allocate_aligned(HOOK_CALL_SITE(), PAGE_BYTES, size, CALL_VALLOC);
}

EXPORTED void *pvalloc(size_t size)
{
	size_t rounded = ROUND_UP(size, PAGE_BYTES);

	return allocate_aligned(HOOK_CALL_SITE(), PAGE_BYTES, rounded < size ? SIZE_MAX : rounded,
	                        CALL_PVALLOC);
}

/* In debug mode exactly the size asked for: the guard comes next. */
EXPORTED size_t malloc_usable_size(void *pointer)
{
	struct heap_block block;

	if (heap_owns(pointer))
		return heap_find_live(pointer, &block) ? block.size : 0;

	return pointer && !(settings.is_debug && next_allocator.is_glibc)
	               ? next_usable_size(pointer)
	               : 0;
}

void cfree(void *pointer)
{
	call_free(HOOK_CALL_SITE(), pointer, CALL_FREE);
}

void free_sized(void *pointer, size_t size)
{
	(void)size;
	call_free(HOOK_CALL_SITE(), pointer, CALL_FREE);
}

void free_aligned_sized(void *pointer, size_t alignment, size_t size)
{
	(void)alignment;
	(void)size;
	call_free(HOOK_CALL_SITE(), pointer, CALL_FREE);
}
