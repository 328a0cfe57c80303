#include "shared/heap/cache.h"

#include "shared/heap/damage.h"
#include "shared/system/kernel.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

enum {
	/* Beyond this many threads, each holds less in quarantine and in empty spans. */
	FULL_SHARES = 8,
	EMPTY_BYTES_KEPT = 128 << 20,
	SLOTS_PER_BIG_SPAN = 4,
	BATCH_ENTRIES = 124,
	BATCH_BYTES = 32 << 10 /* of blocks, so that little memory waits in an outbox */
};

struct remote_batch {
	struct remote_batch *next;
	struct heap_cache *sender, *owner;
	uint32_t count, bytes;
	uint64_t entries[BATCH_ENTRIES];
};

struct heap_settings heap_settings;

static uint64_t quarantine_share(uint32_t cache_count)
{
	return heap_settings.quarantine_bytes * FULL_SHARES /
	       MAX(cache_count, (uint32_t)FULL_SHARES);
}

struct heap_cache *heap_cache_create(void)
{
	uint64_t most_slots = quarantine_share(heap_settings.cache_count + 1) / MIN_SLOT + 1;
	uint64_t entries = (uint64_t)1 << (64 - __builtin_clzll(most_slots));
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

	cache->outbox_index = (uint8_t)(count % OUTBOXES);

	heap_settings.quarantine_share = quarantine_share(count);
	return cache;
}

static size_t slot_size_of(unsigned size_class)
{
	if (size_class < SMALL_CLASSES)
		return 16 * (size_t)size_class;
	unsigned step = size_class - SMALL_CLASSES;

	return (size_t)(9 + step % 8) << (7 + step / 8);
}

static size_t span_size_for(size_t slot_size)
{
	size_t slots = slot_size > LARGEST_SHARED ? 1 : SLOTS_PER_BIG_SPAN;

	return ROUND_UP(SPAN_LEAD + slots * slot_size, UNIT_BYTES);
}

static void move_to(struct heap_cache *cache, struct span *span, struct span_list *list)
{
	struct span_list *empty = &cache->empty[span->size_class];

	if (span->list)
		TAILQ_REMOVE(span->list, span, link);
	if (list)
		TAILQ_INSERT_TAIL(list, span, link);
	cache->empty_bytes += span_size(span) * ((size_t)(list == empty) - (span->list == empty));
	span->list = list;
}

/* Takes an empty span out of use. */
static void retire(struct heap_cache *cache, struct span *span)
{
	invariant(span->free_count == span->slot_count);
	move_to(cache, span, NULL);
	damage_check_span(span, MOMENT_REUSE, 0);
}

void cache_trim(struct heap_cache *cache, size_t bytes)
{
	size_t goal = cache->empty_bytes - MIN(bytes, cache->empty_bytes);

	for (unsigned size_class = SIZE_CLASSES; size_class-- && cache->empty_bytes > goal;) {
		struct span *span;

		while (cache->empty_bytes > goal &&
		       (span = TAILQ_FIRST(&cache->empty[size_class]))) {
			retire(cache, span);
			span_destroy(span);
		}
	}
}

void cache_span_gained_room(struct heap_cache *cache, struct span *span)
{
	if (span == cache->ready[span->size_class].span)
		return;
	if (span->free_count < span->slot_count) {
		if (!span->list && span->free_count >= worth_revisiting(span))
			move_to(cache, span, &cache->usable[span->size_class]);
		return;
	}
	move_to(cache, span, &cache->empty[span->size_class]);
	if (cache->empty_bytes > EMPTY_BYTES_KEPT / heap_settings.cache_count + LARGEST_SLOT)
		cache_trim(cache, span_size(span));
}

static void push(_Atomic(struct remote_batch *) *stack, struct remote_batch *batch)
{
	batch->next = *stack;
	while (!atomic_compare_exchange_weak(stack, &batch->next, batch))
		;
}

static struct remote_batch *new_batch(struct heap_cache *cache, struct heap_cache *owner)
{
	struct remote_batch *batch = cache->spare_batches;

	if (!batch)
		batch = atomic_exchange(&cache->returned_batches, NULL);
	if (!batch && !(batch = pages_keep(sizeof *batch)))
		return NULL;
	cache->spare_batches = batch->next;
	batch->sender = cache;
	batch->owner = owner;
	batch->count = batch->bytes = 0;
	return batch;
}

void cache_free_remote(struct heap_cache *cache, uint64_t entry)
{
	const struct span *span = entry_span(entry);
	struct remote_batch *batch = cache->outboxes[span->outbox];

	if (batch && batch->owner != span->owner) {
		push(&batch->owner->inbox, batch);
		batch = NULL;
	}
	if (!batch)
		batch = new_batch(cache, span->owner);
	cache->outboxes[span->outbox] = batch;
	/* Without memory for a batch the slot is never used again, which is safe. */
	if (!batch)
		return;
	batch->entries[batch->count++] = entry;
	batch->bytes += (uint32_t)span->slot_size;
	if (batch->count == BATCH_ENTRIES || batch->bytes >= BATCH_BYTES) {
		cache->outboxes[span->outbox] = NULL;
		push(&batch->owner->inbox, batch);
	}
}

static void open_inbox(struct heap_cache *cache)
{
	struct remote_batch *next;

	for (struct remote_batch *batch = atomic_exchange(&cache->inbox, NULL); batch;
	     batch = next) {
		next = batch->next;
		for (uint32_t i = 0; i < batch->count; i++)
			cache_release(cache, batch->entries[i]);
		push(&batch->sender->returned_batches, batch);
	}
}

static struct span *borrow_empty(struct heap_cache *cache, size_t size)
{
	for (unsigned size_class = 0; cache->empty_bytes && size_class < SIZE_CLASSES;
	     size_class++) {
		struct span *span = TAILQ_FIRST(&cache->empty[size_class]);

		if (span && span->headers != span->own_headers && span_size(span) == size) {
			retire(cache, span);
			return span;
		}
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
		cache_trim(cache, size);
		span = span_create(size, shared);
	}
	if (!span)
		return NULL;
	/* A check in another thread may be reading a borrowed span. */
	slow_lock();
	span_format(span, span->start + SPAN_LEAD, slot_size,
	            shared ? (uint32_t)((size - SPAN_LEAD) / slot_size) : 1);
	span->owner = cache;
	span->outbox = cache->outbox_index;
	span->size_class = (uint8_t)size_class;
	span->is_small = size_class < SMALL_CLASSES;
	slow_unlock();
	/* One big block must not flush all the others out of the quarantine. */
	span->weight = (uint32_t)MIN(slot_size, heap_settings.quarantine_bytes / 4 + MIN_SLOT);
	return span;
}

static struct span *next_span(struct heap_cache *cache, unsigned size_class)
{
	if (TAILQ_EMPTY(&cache->usable[size_class]) && cache->inbox)
		open_inbox(cache);
	struct span *span = TAILQ_FIRST(&cache->usable[size_class]);

	if (!span)
		span = TAILQ_FIRST(&cache->empty[size_class]);
	if (!span)
		return new_span(cache, size_class);
	move_to(cache, span, NULL);
	span->next_word = 0;
	return span;
}

static bool take_word(struct ready_slots *ready)
{
	struct span *span = ready->span;

	while (span && span->next_word * 64 < span->slot_count) {
		uint32_t word = span->next_word++;

		if (span->free_bits[word]) {
			ready->bits = span->free_bits[word];
			ready->first_slot = word * 64 + 1;
			span->free_bits[word] = 0;
			span->free_count -= (uint32_t)__builtin_popcountll(ready->bits);
			return true;
		}
	}
	return false;
}

bool cache_refill(struct heap_cache *cache, unsigned size_class)
{
	struct ready_slots *ready = &cache->ready[size_class];
	struct span *spent = ready->span;

	if (take_word(ready))
		return true;
	cache->took_shared_memory = true;
	ready->span = NULL;
	if (spent)
		cache_span_gained_room(cache, spent);
	ready->span = next_span(cache, size_class);
	return take_word(ready);
}
