#include "heap/cache.h"

#include "base/kernel.h"
#include "base/pages.h"
#include "heap/damage.h"

enum {
	/* Beyond this many threads, each holds less in quarantine and in empty spans. */
	FULL_SHARES = 8,
	EMPTY_BYTES_KEPT = 128 << 20,
	SLOTS_PER_BIG_SPAN = 4,
	/* remote_state counts the threads inside cache_release_remote in steps of VISITOR. */
	REMOTE_LISTED = 1,
	REMOTE_VISITOR = 2
};

struct heap_cache *heap_cache_create(void)
{
	uint64_t entries = (uint64_t)2
	                   << (63 - __builtin_clzll(heap_settings.quarantine_bytes / MIN_SLOT + 1));
	struct heap_cache *cache = pages_keep(sizeof *cache + entries * sizeof(uint64_t));

	if (!cache)
		return NULL;
	cache->quarantine = (uint64_t *)(cache + 1);
	cache->quarantine_mask = entries - 1;
	for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++) {
		TAILQ_INIT(&cache->usable[size_class]);
		TAILQ_INIT(&cache->empty[size_class]);
	}
	uint32_t count = ++heap_settings.cache_count;

	heap_settings.quarantine_share =
		heap_settings.quarantine_bytes * FULL_SHARES / MAX(count, (uint32_t)FULL_SHARES);
	return cache;
}

static size_t slot_size_of(unsigned size_class)
{
	if (size_class < PLAIN_CLASSES)
		return 16 * (size_t)size_class;
	unsigned step = size_class - PLAIN_CLASSES;

	return (size_t)(9 + step % 8) << (7 + step / 8);
}

static size_t span_size_for(size_t slot_size)
{
	size_t slots = slot_size > LARGEST_SHARED ? 1 : SLOTS_PER_BIG_SPAN;

	return ROUND_UP(SPAN_LEAD + slots * slot_size, UNIT_BYTES);
}

static size_t size_of(const struct span *span)
{
	return (size_t)(span->end - span->start);
}

static void move_to(struct heap_cache *cache, struct span *span, struct span_list *list)
{
	struct span_list *empty = &cache->empty[span->size_class];

	if (span->list)
		TAILQ_REMOVE(span->list, span, link);
	if (list)
		TAILQ_INSERT_TAIL(list, span, link);
	cache->empty_bytes += size_of(span) * ((size_t)(list == empty) - (span->list == empty));
	span->list = list;
}

/* Takes an empty span out of use, unless another thread may still touch it. */
static bool retire(struct heap_cache *cache, struct span *span)
{
	if (span->remote_state)
		return false;
	move_to(cache, span, NULL);
	damage_check_span(span, MOMENT_REUSE, 0);
	return true;
}

void cache_shed(struct heap_cache *cache, size_t bytes)
{
	size_t goal = cache->empty_bytes - MIN(bytes, cache->empty_bytes);

	for (unsigned size_class = SIZE_CLASSES; size_class-- && cache->empty_bytes > goal;) {
		struct span *span;

		while (cache->empty_bytes > goal &&
		       (span = TAILQ_FIRST(&cache->empty[size_class])) && retire(cache, span))
			span_destroy(span);
	}
}

void cache_span_gained_room(struct heap_cache *cache, struct span *span)
{
	if (span == cache->supplies[span->size_class].span)
		return;
	if (span->free_count < span->slot_count) {
		if (!span->list && span->free_count >= worth_revisiting(span))
			move_to(cache, span, &cache->usable[span->size_class]);
		return;
	}
	move_to(cache, span, &cache->empty[span->size_class]);
	if (cache->empty_bytes > EMPTY_BYTES_KEPT / heap_settings.cache_count + LARGEST_SLOT)
		cache_shed(cache, size_of(span));
}

void cache_release_remote(struct span *span, uint32_t slot)
{
	struct heap_cache *owner = span->owner;

	/* Once the bit is set the span may turn empty; the visit keeps it from being retired. */
	span->remote_state += REMOTE_VISITOR;
	span->remote_bits[(slot - 1) / 64] |= (uint64_t)1 << (slot - 1) % 64;
	if (!(span->remote_state & REMOTE_LISTED) &&
	    !(atomic_fetch_or(&span->remote_state, REMOTE_LISTED) & REMOTE_LISTED)) {
		span->next_remote = owner->remote;
		while (!atomic_compare_exchange_weak(&owner->remote, &span->next_remote, span))
			;
	}
	span->remote_state -= REMOTE_VISITOR;
}

static void collect_remote(struct heap_cache *cache)
{
	struct span *next;

	for (struct span *span = atomic_exchange(&cache->remote, NULL); span; span = next) {
		next = span->next_remote;
		span->remote_state &= ~(uint32_t)REMOTE_LISTED;
		for (uint32_t word = 0; word * 64 < span->slot_count; word++) {
			uint64_t bits = span->remote_bits[word]
			                        ? atomic_exchange(&span->remote_bits[word], 0)
			                        : 0;

			span->free_bits[word] |= bits;
			span->free_count += (uint32_t)__builtin_popcountll(bits);
		}
		cache_span_gained_room(cache, span);
	}
}

static struct span *borrow_empty(struct heap_cache *cache, size_t size)
{
	for (unsigned size_class = 0; cache->empty_bytes && size_class < SIZE_CLASSES;
	     size_class++) {
		struct span *span = TAILQ_FIRST(&cache->empty[size_class]);

		if (span && span->headers != span->own_headers && size_of(span) == size &&
		    retire(cache, span))
			return span;
	}
	return NULL;
}

static struct span *new_span(struct heap_cache *cache, unsigned size_class)
{
	size_t slot_size = slot_size_of(size_class);
	size_t size = span_size_for(slot_size);
	bool shared = slot_size <= LARGEST_SHARED;
	struct span *span = shared ? borrow_empty(cache, size) : NULL;

	if (!span) {
		cache_shed(cache, size);
		span = span_create(size, shared);
	}
	if (!span)
		return NULL;
	span_format(span, span->start + SPAN_LEAD, slot_size,
	            shared ? (uint32_t)((size - SPAN_LEAD) / slot_size) : 1);
	span->owner = cache;
	span->size_class = (uint8_t)size_class;
	span->is_plain = size_class < PLAIN_CLASSES;
	/* One big block must not flush all the others out of the quarantine. */
	span->weight = (uint32_t)MIN(slot_size, heap_settings.quarantine_bytes / 4 + MIN_SLOT);
	return span;
}

static struct span *next_span(struct heap_cache *cache, unsigned size_class)
{
	if (TAILQ_EMPTY(&cache->usable[size_class]) && cache->remote)
		collect_remote(cache);
	struct span *span = TAILQ_FIRST(&cache->usable[size_class]);

	if (!span)
		span = TAILQ_FIRST(&cache->empty[size_class]);
	if (!span)
		return new_span(cache, size_class);
	move_to(cache, span, NULL);
	span->next_word = 0;
	return span;
}

static bool take_word(struct supply *supply)
{
	struct span *span = supply->span;

	while (span && span->next_word * 64 < span->slot_count) {
		uint32_t word = span->next_word++;

		if (span->free_bits[word]) {
			supply->bits = span->free_bits[word];
			supply->first_slot = word * 64 + 1;
			span->free_bits[word] = 0;
			span->free_count -= (uint32_t)__builtin_popcountll(supply->bits);
			return true;
		}
	}
	return false;
}

bool cache_resupply(struct heap_cache *cache, unsigned size_class)
{
	struct supply *supply = &cache->supplies[size_class];
	struct span *spent = supply->span;

	if (take_word(supply))
		return true;
	supply->span = NULL;
	if (spent)
		cache_span_gained_room(cache, spent);
	supply->span = next_span(cache, size_class);
	return take_word(supply);
}
