/* Spans, their tables of headers, and the map from addresses to them. */
#include "shared/heap/span.h"

#include "shared/system/kernel.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	LEAF_UNITS = 1 << (LEAF_SHIFT - UNIT_SHIFT),
	CAPACITY_STEP = 16,
	DESCRIPTORS_AT_ONCE = 256
};

/* A table is the free bits and then the headers. One that no span has begins with this. */
struct unused_table {
	struct unused_table *next;
};

struct span **span_map[(size_t)1 << (ADDRESS_BITS - LEAF_SHIFT)];

static struct span_list unused_spans = TAILQ_HEAD_INITIALIZER(unused_spans);
static struct unused_table *unused_tables[MAX_SLOTS / CAPACITY_STEP + 1]; /* by capacity */
static uintptr_t lowest = UINTPTR_MAX, highest;

static bool set_map(const struct span *span, struct span *value)
{
	/* span_of() takes no lock: a stray pointer must not lead to a half-written descriptor. */
	atomic_thread_fence(memory_order_release);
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

/* Leaves it without slots, and its headers zero. */
static void forget_slots(struct span *span)
{
	uint32_t count = span->slot_count;

	span->slot_count = 0;
	atomic_thread_fence(memory_order_release);
	memset(span->headers + 1, 0, count * sizeof *span->headers);
}

static void give_up_table(struct span *span)
{
	struct unused_table **list = &unused_tables[span->capacity / CAPACITY_STEP];
	struct unused_table *table = (struct unused_table *)span->free_bits;

	invariant(slow_lock_is_held() && !span->slot_count);
	if (span->capacity) {
		table->next = *list;
		*list = table;
	}
	span->capacity = 0;
	span->headers = span->own_headers;
	span->free_bits = &span->own_bits;
}

/* One that is at most twice as big as `*capacity`, which it sets; or NULL. */
static uint64_t *take_unused_table(uint32_t *capacity)
{
	uint32_t most = MIN(2 * *capacity, (uint32_t)MAX_SLOTS);

	for (uint32_t tried = *capacity; tried <= most; tried += CAPACITY_STEP) {
		struct unused_table *table = unused_tables[tried / CAPACITY_STEP];

		if (table) {
			unused_tables[tried / CAPACITY_STEP] = table->next;
			*capacity = tried;
			return (uint64_t *)table;
		}
	}
	return NULL;
}

/* Doubling bounds what the outgrown tables add up to. */
static bool enlarge_table(struct span *span, uint32_t slot_count)
{
	uint32_t capacity = MIN(MAX(ROUND_UP(slot_count, CAPACITY_STEP), 2 * span->capacity),
	                        (uint32_t)MAX_SLOTS);

	give_up_table(span);
	uint64_t *table = take_unused_table(&capacity);
	size_t words = howmany(capacity, 64);

	if (!table)
		table = region_keep_metadata(words * sizeof *table +
		                             (capacity + 1) * sizeof(struct header));
	if (!table)
		return false;
	span->capacity = capacity;
	span->free_bits = table;
	span->headers = (struct header *)(table + words);
	return true;
}

/* Every free reads one, so they lie side by side, on few pages. */
static struct span *carve_descriptor(void)
{
	static struct span *next;
	static struct span *end;

	if (next == end && (next = end = region_keep_metadata(DESCRIPTORS_AT_ONCE * sizeof *next)))
		end += DESCRIPTORS_AT_ONCE;
	return next ? next++ : NULL;
}

static struct span *new_descriptor(void)
{
	struct span *span = TAILQ_FIRST(&unused_spans);

	invariant(slow_lock_is_held());
	if (span)
		TAILQ_REMOVE(&unused_spans, span, link);
	else
		span = carve_descriptor();
	if (span)
		*span = (struct span){ .headers = span->own_headers, .free_bits = &span->own_bits };
	return span;
}

void span_destroy(struct span *span)
{
	slow_lock();
	set_map(span, NULL);
	forget_slots(span);
	give_up_table(span);
	if (span->mapping)
		kernel_call(SYS_munmap, span->mapping, span->mapping_size);
	TAILQ_INSERT_HEAD(&unused_spans, span, link);
	slow_unlock();
}

static struct span *publish(struct span *span, char *start, size_t size)
{
	invariant(slow_lock_is_held());
	if (start) {
		span->start = span->zero_from = start;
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

/* For memory that is unmapped with the span, and has nothing around it. */
static struct span *publish_exactly(struct span *span, char *start, size_t size)
{
	span->mapping = start;
	span->mapping_size = size;
	return publish(span, start, size);
}

struct span *span_create(size_t size)
{
	size = ROUND_UP(size, UNIT_BYTES);
	slow_lock();
	struct span *span = new_descriptor();

	if (span)
		span = publish(span, map_units(size, &span->mapping, &span->mapping_size), size);
	slow_unlock();
	return span;
}

struct span *span_carve(size_t size, enum region_use use)
{
	size = ROUND_UP(size, UNIT_BYTES);
	slow_lock();
	struct span *span = new_descriptor();

	if (span)
		span = publish_exactly(span, region_carve(size, use), size);
	slow_unlock();
	return span;
}

struct span *span_adopt(char *unit)
{
	slow_lock();
	struct span *span = new_descriptor();

	if (span)
		span = publish_exactly(span, unit, UNIT_BYTES);
	slow_unlock();
	return span;
}

bool span_format(struct span *span, char *first, size_t slot_size, uint32_t slot_count)
{
	forget_slots(span);
	if (slot_count > MAX(span->capacity, 1U) && !enlarge_table(span, slot_count))
		return false;
	span->first = first;
	span->slot_size = span->size_base = slot_size;
	span->reciprocal = 0;
	span->marked_end = span->end;
	if (slot_count > 1) {
		span->reciprocal = ((uint64_t)1 << 40) / slot_size + 1;
		span->marked_end = span->start;
		span->zero_from = span->end;
	}
	for (uint32_t word = 0; word * 64 < slot_count; word++) {
		uint32_t left = slot_count - word * 64;

		span->free_bits[word] = left >= 64 ? UINT64_MAX : ((uint64_t)1 << left) - 1;
	}
	span->free_count = slot_count;
	span->next_word = 0;
	atomic_thread_fence(memory_order_release);
	span->slot_count = slot_count;
	return true;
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
