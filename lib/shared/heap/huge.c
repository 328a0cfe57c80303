#include "shared/heap/huge.h"

#include "shared/heap/cache.h"
#include "shared/heap/damage.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	MOST_WASTED_FILL = 256 << 20, /* in a row, for each size class */
	SAMPLED_BYTES = 4096,
	LARGEST_SAVED = 32 << 20 /* as much as glibc keeps */
};

static struct span *saved; /* has pages, and no block */
static _Atomic uint64_t wasted_fill[SIZE_CLASSES];

/* The source stays mapped, and reads as zeroes. */
static bool move_pages(char *to, const char *from, size_t size)
{
	return kernel_call(SYS_mremap, from, size, size,
	                   MREMAP_MAYMOVE | MREMAP_FIXED | KERNEL_MREMAP_DONTUNMAP, to) == (long)to;
}

/* A growing block's rear guard moves, and with huge pages would make all of it resident. */
static void avoid_huge_pages(char *start, size_t size)
{
	kernel_call(SYS_madvise, start, size, MADV_NOHUGEPAGE);
}

/* A move that fails may have unmapped its target first. */
static void map_again(char *start, size_t size)
{
	kernel_call(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
	            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
	avoid_huge_pages(start, size);
}

static char *middle_of(const struct span *span)
{
	struct extent extent = extent_of(span, 1);

	return extent.start + (extent.end - extent.start) / 2;
}

bool huge_is_well_used(const struct span *span)
{
	uintptr_t middle = (uintptr_t)middle_of(span);
	uint8_t is_resident = true; /* if the kernel will not tell */

	kernel_call(SYS_mincore, ROUND_DOWN(middle, PAGE_BYTES), 1, &is_resident);
	return is_resident & 1 && !span->was_barely_used;
}

void huge_note_use(const struct span *freed)
{
	uint8_t fill = freed->headers[1].is.call == CALL_CALLOC ? 0 : (uint8_t)heap_settings.fill;
	char *middle = middle_of(freed);

	if (huge_is_well_used(freed) && first_byte_not(middle, middle + SAMPLED_BYTES, fill))
		wasted_fill[freed->size_class] = 0;
	else
		wasted_fill[freed->size_class] += freed->size_base;
}

bool huge_fill_is_wasted(unsigned size_class)
{
	return wasted_fill[size_class] > MOST_WASTED_FILL;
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
	if (span_size(freed) > LARGEST_SAVED || huge_fill_is_wasted(0) ||
	    !huge_is_well_used(freed) || !(saved = span_create(span_size(freed))))
		return;
	saved->zero_from = saved->end;
	/* The program may have protected some of them. */
	if (!move_pages(saved->start, freed->start, span_size(freed)) ||
	    kernel_call(SYS_mprotect, saved->start, span_size(freed), PROT_READ | PROT_WRITE) < 0)
		huge_drop_pages();
}

static struct span *take_saved(size_t size, size_t most)
{
	struct span *span = NULL;

	slow_lock();
	if (saved && size <= span_size(saved) && span_size(saved) <= most) {
		span = saved;
		saved = NULL;
	}
	huge_drop_pages();
	slow_unlock();
	return span;
}

static struct span *with_one_slot(struct span *span, size_t slot_size)
{
	span_format(span, span->start + SPAN_LEAD, slot_size, 1);
	span->kind = SPAN_HUGE;
	return span;
}

struct span *huge_span(const struct heap_request *request)
{
	size_t alignment = (size_t)1 << request->alignment_log2;
	/* A block that realloc has grown is likely to grow again. */
	size_t headroom = request->call == CALL_REALLOC ? request->size / 8 : 0;
	size_t size =
		SPAN_LEAD + alignment + request->size + headroom + MAX_GUARD + LARGE_FRONT_GUARD;
	/* It may also shrink again, and would have to move at once out of too much room. */
	struct span *span = take_saved(size, headroom ? size + headroom : 2 * size);

	if (!span)
		span = span_create(size);
	if (span && headroom)
		avoid_huge_pages(span->mapping, span->mapping_size);
	return span ? with_one_slot(span, span_size(span) - SPAN_LEAD) : NULL;
}

struct span *huge_span_of_class(unsigned size_class)
{
	size_t slot_size = slot_size_of(size_class);
	struct span *span = span_carve(SPAN_LEAD + slot_size, USE_SPARSE);

	if (!span)
		return NULL;
	span->size_class = (uint8_t)size_class;
	return with_one_slot(span, slot_size);
}

/* Writes no page that is zero and is to be zero, since reading one commits no memory. */
static void copy_sparsely(char *to, char *from, size_t size)
{
	for (size_t part; size; to += part, from += part, size -= part) {
		part = MIN(size, PAGE_BYTES - (uintptr_t)to % PAGE_BYTES);
		if (first_byte_not(from, from + part, 0) || first_byte_not(to, to + part, 0))
			memcpy(to, from, part);
	}
}

void heap_move_bytes(void *to, void *from, size_t size)
{
	struct span *source = size > PAGE_BYTES ? span_of(from) : NULL;

	/* A page that has only been read counts as resident too. */
	if (source && source->kind == SPAN_HUGE)
		source->was_barely_used = !huge_is_well_used(source);
	if (likely(!source) || span_of(to)->kind == SPAN_SLOTS) {
		memcpy(to, from, size);
		return;
	}
	if (size <= LARGEST_SLOT || span_of(to)->kind != SPAN_HUGE || source->kind != SPAN_HUGE ||
	    ((uintptr_t)to ^ (uintptr_t)from) % PAGE_BYTES) {
		copy_sparsely(to, from, size);
		return;
	}
	size_t head = -(uintptr_t)from % PAGE_BYTES;
	size_t pages = ROUND_DOWN(size - head, PAGE_BYTES);
	size_t tail = head + pages;

	memcpy(to, from, head);
	if (!move_pages((char *)to + head, (char *)from + head, pages)) {
		map_again((char *)to + head, pages);
		tail = head;
	}
	copy_sparsely((char *)to + tail, (char *)from + tail, size - tail);
}
