/* Where spans come from, and the map from addresses to them. */
#include "shared/heap/span.h"

#include "shared/system/kernel.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	LEAF_UNITS = 1 << (LEAF_SHIFT - UNIT_SHIFT),
	REGION_BYTES = 4 << 20,
	HUGE_REGION_BYTES = 16 << 20,
	LARGEST_CARVED = REGION_BYTES / 8,
	BITMAP_WORDS = MAX_SLOTS / 64,
	COLOURED_BYTES = 8 * CACHE_LINE
};

/*
 * A span of many slots. Its headers lie apart, so that descriptors, which every free reads, are
 * packed together and spread over the cache's sets.
 */
struct shared_span {
	struct span span;
	uint64_t free_bits[BITMAP_WORDS];
};

struct span **span_map[(size_t)1 << (ADDRESS_BITS - LEAF_SHIFT)];

_Atomic bool span_may_use_huge_pages = true;

/* Descriptors without tables, and with. */
static struct span_list unused_spans[2] = { TAILQ_HEAD_INITIALIZER(unused_spans[0]),
	                                    TAILQ_HEAD_INITIALIZER(unused_spans[1]) };
static char *region, *region_end;
static uintptr_t lowest = UINTPTR_MAX, highest;

char *map_units(size_t size, char **mapping, size_t *mapping_size)
{
	*mapping_size = size + 2 * (size_t)UNIT_BYTES;
	*mapping = kernel_map(*mapping_size, PROT_READ | PROT_WRITE);
	return *mapping ? (char *)ROUND_UP((uintptr_t)*mapping + 1, UNIT_BYTES) : NULL;
}

static bool set_map(const struct span *span, struct span *value)
{
	for (uintptr_t at = (uintptr_t)span->start; at < (uintptr_t)span->end; at += UNIT_BYTES) {
		struct span ***leaf = &span_map[at >> LEAF_SHIFT];

		if (!*leaf && value)
			*leaf = pages_keep(LEAF_UNITS * sizeof(struct span *));
		if (!*leaf)
			return false;
		(*leaf)[(uint32_t)at >> UNIT_SHIFT] = value;
	}
	return true;
}

static struct span *map_descriptor(bool many_slots)
{
	static size_t colour;
	struct span *span = pages_keep(many_slots ? sizeof(struct shared_span) : sizeof *span);

	if (!span || !many_slots)
		return span;
	/* Only the pages in use are ever touched. */
	char *headers = pages_keep(MAX_SLOTS * sizeof(struct header) + COLOURED_BYTES);

	colour = (colour + CACHE_LINE) % COLOURED_BYTES;
	span->headers = (struct header *)(headers + colour);
	return headers ? span : NULL;
}

static struct span *new_descriptor(bool many_slots)
{
	struct span *span = TAILQ_FIRST(&unused_spans[many_slots]);

	invariant(slow_lock_is_held());
	if (span)
		TAILQ_REMOVE(&unused_spans[many_slots], span, link);
	else
		span = map_descriptor(many_slots);
	if (!span)
		return NULL;
	struct header *headers = many_slots ? span->headers : span->own_headers;

	memset(span, 0, sizeof *span);
	span->headers = headers;
	span->free_bits = many_slots ? ((struct shared_span *)span)->free_bits : &span->own_bits;
	span->headers[0] = (struct header){ 0 };
	span->untouched = true;
	return span;
}

void span_destroy(struct span *span)
{
	bool many_slots = span->headers != span->own_headers;

	slow_lock();
	set_map(span, NULL);
	span_format(span, NULL, 1, 0);
	if (span->mapping)
		kernel_call(SYS_munmap, span->mapping, span->mapping_size);
	TAILQ_INSERT_HEAD(&unused_spans[many_slots], span, link);
	slow_unlock();
}

static struct span *publish(struct span *span, char *start, size_t size)
{
	invariant(slow_lock_is_held());
	if (start) {
		span->start = start;
		span->end = start + size;
	}
	if (!start || !set_map(span, span)) {
		span_destroy(span);
		return NULL;
	}
	lowest = MIN(lowest, (uintptr_t)span->start);
	highest = MAX(highest, (uintptr_t)span->end);
	return span;
}

/* A heap that outgrows its first region gets huge pages, and so far fewer faults. */
static bool map_region(void)
{
	bool is_huge = region && span_may_use_huge_pages;
	size_t size = is_huge ? HUGE_REGION_BYTES : REGION_BYTES;
	char *mapping;
	size_t mapping_size;
	char *fresh = map_units(size, &mapping, &mapping_size);

	if (!fresh)
		return false;
	if (is_huge)
		kernel_call(SYS_madvise, mapping, mapping_size, MADV_HUGEPAGE);
	region = fresh;
	region_end = fresh + size;
	return true;
}

static char *carve(struct span *span, size_t size)
{
	if ((size_t)(region_end - region) < size && !map_region())
		return NULL;
	span->mapping = region;
	span->mapping_size = size;
	region += size;
	return span->mapping;
}

struct span *span_create(size_t size, bool many_slots)
{
	size = ROUND_UP(size, UNIT_BYTES);
	slow_lock();
	struct span *span = new_descriptor(many_slots);

	if (span)
		span = publish(span,
		               many_slots && size <= LARGEST_CARVED
		                       ? carve(span, size)
		                       : map_units(size, &span->mapping, &span->mapping_size),
		               size);
	slow_unlock();
	return span;
}

struct span *span_adopt(char *unit)
{
	slow_lock();
	struct span *span = new_descriptor(false);

	if (span) {
		span->mapping = unit;
		span->mapping_size = UNIT_BYTES;
		span = publish(span, unit, UNIT_BYTES);
	}
	slow_unlock();
	return span;
}

void span_format(struct span *span, char *first, size_t slot_size, uint32_t slot_count)
{
	uint32_t old_count = span->slot_count;

	span->slot_count = 0;
	span->headers[0] = (struct header){ 0 };
	atomic_signal_fence(memory_order_seq_cst);
	memset(span->headers + 1, 0, old_count * sizeof *span->headers);
	span->first = first;
	span->marked_end = slot_count > 1 ? span->start : span->end;
	span->slot_size = span->size_base = slot_size;
	span->reciprocal = slot_count > 1 ? ((uint64_t)1 << 40) / slot_size + 1 : 0;
	for (uint32_t word = 0; word * 64 < MAX(slot_count, old_count); word++) {
		uint32_t left = slot_count - MIN(slot_count, word * 64);

		span->free_bits[word] = left >= 64 ? UINT64_MAX : ((uint64_t)1 << left) - 1;
	}
	span->free_count = slot_count;
	span->next_word = 0;
	atomic_signal_fence(memory_order_seq_cst);
	span->slot_count = slot_count;
}

struct span *span_between(uintptr_t start, uintptr_t end)
{
	for (uintptr_t at = MAX(ROUND_DOWN(start, UNIT_BYTES), lowest); at < MIN(end, highest);) {
		struct span *span = span_of((const void *)at);

		if (span)
			return span;
		at = span_map[at >> LEAF_SHIFT] ? at + UNIT_BYTES
		                                : ROUND_UP(at + 1, (uintptr_t)1 << LEAF_SHIFT);
	}
	return NULL;
}

struct slot_ref slot_neighbour(struct slot_ref ref, int direction)
{
	struct span *span = ref.span;
	uint32_t slot = ref.slot;

	for (int spans = 0; spans < 2 && span && span->kind == SPAN_SLOTS; spans++) {
		for (slot += (uint32_t)direction; slot && slot <= span->slot_count;
		     slot += (uint32_t)direction)
			if (state_of(&span->headers[slot]) != STATE_UNUSED)
				return (struct slot_ref){ span, &span->headers[slot], slot };
		span = span_of(direction > 0 ? span->end : span->start - 1);
		slot = span && direction < 0 ? span->slot_count + 1 : 0;
	}
	return (struct slot_ref){ 0 };
}
