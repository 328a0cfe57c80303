#include "shared/heap/huge.h"

#include "shared/heap/cache.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	LARGEST_SAVED = 32 << 20 /* as much as glibc keeps */
};

static struct span *saved; /* has pages, and no block */

/* The source stays mapped, and reads as zeroes. */
static bool move_pages(char *to, const char *from, size_t size)
{
	return kernel_call(SYS_mremap, from, size, size,
	                   MREMAP_MAYMOVE | MREMAP_FIXED | KERNEL_MREMAP_DONTUNMAP, to) == (long)to;
}

/* A move that fails may have unmapped its target first. */
static void map_again(char *start, size_t size)
{
	kernel_call(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
	            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

void huge_drop_pages(void)
{
	invariant(slow_lock_is_held());
	if (saved)
		span_destroy(saved);
	saved = NULL;
}

void huge_save_pages(const struct span *freed)
{
	invariant(slow_lock_is_held());
	huge_drop_pages();
	if (span_size(freed) > LARGEST_SAVED || !(saved = span_create(span_size(freed), false)))
		return;
	saved->untouched = false;
	/* The program may have protected some of them. */
	if (!move_pages(saved->start, freed->start, span_size(freed)) ||
	    kernel_call(SYS_mprotect, saved->start, span_size(freed), PROT_READ | PROT_WRITE) < 0)
		huge_drop_pages();
}

static struct span *take_saved(size_t size)
{
	struct span *span = NULL;

	slow_lock();
	if (saved && size <= span_size(saved) && size >= span_size(saved) / 2) {
		span = saved;
		saved = NULL;
	}
	huge_drop_pages();
	slow_unlock();
	return span;
}

struct span *huge_span(const struct heap_request *request)
{
	size_t alignment = (size_t)1 << request->alignment_log2;
	/* A block that realloc has grown is likely to grow again. */
	size_t headroom = request->call == CALL_REALLOC ? request->size / 8 : 0;
	size_t size =
		SPAN_LEAD + alignment + request->size + headroom + MAX_GUARD + LARGE_FRONT_GUARD;
	struct span *span = take_saved(size);

	if (!span)
		span = span_create(size, false);
	if (span) {
		span_format(span, span->start + SPAN_LEAD, span_size(span) - SPAN_LEAD, 1);
		span->kind = SPAN_HUGE;
	}
	return span;
}

void heap_move_bytes(void *to, void *from, size_t size)
{
	size_t head = -(uintptr_t)from % PAGE_BYTES;

	if (likely(size <= LARGEST_SLOT) || span_of(to)->kind != SPAN_HUGE ||
	    span_of(from)->kind != SPAN_HUGE || ((uintptr_t)to ^ (uintptr_t)from) % PAGE_BYTES) {
		memcpy(to, from, size);
		return;
	}
	size_t pages = ROUND_DOWN(size - head, PAGE_BYTES);
	size_t tail = head + pages;

	memcpy(to, from, head);
	if (!move_pages((char *)to + head, (char *)from + head, pages)) {
		map_again((char *)to + head, pages);
		tail = head;
	}
	memcpy((char *)to + tail, (char *)from + tail, size - tail);
}
