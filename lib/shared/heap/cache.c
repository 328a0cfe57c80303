#include "shared/heap/cache.h"

#include "shared/heap/damage.h"
#include "shared/system/kernel.h"
#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <string.h>

enum {
	MOST_CACHES_ON_HUGE_PAGES = 8,
	EMPTY_BYTES_KEPT = 128 << 20, /* by all caches together */
	WAITING_BYTES = 16 << 20,     /* likewise; see usable_now() */
	TRIMMED_BEFORE_SPARING = 16 << 20,
	MOST_BYTES_SPARED = 32 << 20,
	/* All of a cache's spans get filled, however little of them the program touches. */
	BIG_SLOTS_BUDGET = 48 << 20,
	SLOTS_PER_BIG_SPAN = 4,
	MARKED_AHEAD = LARGEST_SMALL, /* guard bytes beyond the last slot in use */
	WORTH_ADOPTING = 1 << 20,
	ADOPTION_TRIES = 32
};

struct heap_settings heap_settings;

static struct heap_cache *_Atomic newest_cache;
static _Atomic size_t big_slots_bytes;

struct heap_cache *heap_cache_create(void)
{
	struct heap_cache *cache = pages_keep(sizeof *cache);

	if (!cache)
		return NULL;
	cache->outbox_index = (uint8_t)(++heap_settings.cache_count % OUTBOXES);
	/* Each thread has spans that it has barely used, which huge pages would make resident. */
	if (heap_settings.cache_count > MOST_CACHES_ON_HUGE_PAGES)
		region_may_use_huge_pages = false;
	cache->older = newest_cache;
	while (!atomic_compare_exchange_weak(&newest_cache, &cache->older, cache))
		;
	return cache;
}

/* Waits only for an adopter: an earlier thread of this cache may have ended while it held it. */
static void lock_own(struct heap_cache *cache)
{
	uint8_t holder = HOLDER_NONE;

	while (!atomic_compare_exchange_strong(&cache->holder, &holder, HOLDER_OWNER) &&
	       holder == HOLDER_ADOPTER) {
		slow_lock();
		slow_unlock();
		holder = HOLDER_NONE;
	}
}

static void unlock(struct heap_cache *cache)
{
	atomic_store_explicit(&cache->holder, HOLDER_NONE, memory_order_release);
}

size_t slot_size_of(unsigned size_class)
{
	if (size_class < SMALL_CLASSES)
		return 16 * (size_t)size_class;
	unsigned step = size_class - SMALL_CLASSES;

	return (size_t)(9 + step % 8) << (7 + step / 8);
}

/* The offset of the last 16 bytes of the biggest block that fits a small slot with its gap. */
static uint32_t last_vector_in(size_t slot_size)
{
	size_t size = slot_size - MIN_GAP;

	while (size + gap_after(size) > slot_size)
		size -= 8;
	return (uint32_t)ROUND_UP(size, 16) - 16;
}

static size_t span_size_for(size_t slot_size)
{
	size_t slots = slot_size > LARGEST_SHARED ? 1 : SLOTS_PER_BIG_SPAN;

	return ROUND_UP(SPAN_LEAD + slots * slot_size, UNIT_BYTES);
}

/* How many slots of a span must be free before it is used again. More would waste memory. */
static uint32_t worth_revisiting(const struct span *span)
{
	return span->slot_count / 4 + 1;
}

/* With that many free, the blocks that are allocated in turn lie nearly side by side. */
static uint32_t nearly_all_slots(const struct span *span)
{
	return span->slot_count * 7 / 8 + 1;
}

static void move_to(struct heap_cache *cache, struct span *span, struct span_list *list)
{
	struct span_list *empty = &cache->spans[span->size_class].empty;
	struct span_list *usable = &cache->spans[span->size_class].usable;

	invariant(cache->holder != HOLDER_NONE);
	if (span->list)
		TAILQ_REMOVE(span->list, span, link);
	if (list && TAILQ_EMPTY(list))
		TAILQ_INIT(list);
	if (list == usable && span->free_count >= nearly_all_slots(span))
		TAILQ_INSERT_HEAD(list, span, link);
	else if (list)
		TAILQ_INSERT_TAIL(list, span, link);
	cache->empty_bytes += span_size(span) * ((size_t)(list == empty) - (span->list == empty));
	cache->usable_bytes +=
		span_size(span) * ((size_t)(list == usable) - (span->list == usable));
	span->list = list;
}

static size_t budget_share(const struct span *span)
{
	return span->slot_size > LARGEST_ALWAYS_CACHED ? span_size(span) : 0;
}

static void set_owner(struct span *span, struct heap_cache *cache)
{
	span->owner = cache;
	span->outbox = cache->outbox_index;
}

void cache_take_over(struct heap_cache *cache, struct span *span)
{
	invariant(span->slot_count == 1 && state_of(&span->headers[1]) == STATE_CHANGING);
	set_owner(span, cache);
	span->own_bits = span->free_count = 0;
	span->kind = SPAN_SLOTS;
	big_slots_bytes += budget_share(span);
}

/* Takes an empty span out of use. */
static void retire(struct heap_cache *cache, struct span *span)
{
	invariant(span->free_count == span->slot_count);
	move_to(cache, span, NULL);
	damage_check_span(span, MOMENT_REUSE, 0);
	big_slots_bytes -= budget_share(span);
}

static void trim(struct heap_cache *cache, size_t bytes)
{
	size_t goal = cache->empty_bytes - MIN(bytes, cache->empty_bytes);

	for (unsigned size_class = SIZE_CLASSES; size_class-- && cache->empty_bytes > goal;) {
		struct span *span;

		while (cache->empty_bytes > goal &&
		       (span = TAILQ_FIRST(&cache->spans[size_class].empty))) {
			retire(cache, span);
			span_destroy(span);
		}
	}
}

/*
 * A program that works in rounds needs small spans and big ones in turn, and would have each kind
 * unmapped for the other again and again. So the more has been unmapped, the more empty spans stay.
 */
static void trim_for_mapping(struct heap_cache *cache, size_t bytes)
{
	static _Atomic size_t trimmed;
	size_t excess = trimmed - MIN(trimmed, (size_t)TRIMMED_BEFORE_SPARING);
	size_t spared = MIN(excess, (size_t)MOST_BYTES_SPARED) / heap_settings.cache_count;

	bytes = MIN(bytes, cache->empty_bytes - MIN(spared, cache->empty_bytes));
	trimmed += bytes;
	trim(cache, bytes);
}

void cache_trim(struct heap_cache *cache, size_t bytes)
{
	lock_own(cache);
	trim_for_mapping(cache, bytes);
	unlock(cache);
}

void cache_trim_all(struct heap_cache *cache)
{
	lock_own(cache);
	trim(cache, SIZE_MAX);
	unlock(cache);
}

static void trim_excess(struct heap_cache *cache)
{
	size_t kept = EMPTY_BYTES_KEPT / heap_settings.cache_count + LARGEST_SLOT;

	if (cache->empty_bytes > kept)
		trim(cache, cache->empty_bytes - kept);
}

static void span_gained_room(struct heap_cache *cache, struct span *span)
{
	if (span == cache->spans[span->size_class].current)
		return;
	if (span->free_count == span->slot_count)
		move_to(cache, span, &cache->spans[span->size_class].empty);
	else if (span->free_count >= worth_revisiting(span))
		move_to(cache, span, &cache->spans[span->size_class].usable);
}

static ALWAYS_INLINE void release_own(struct heap_cache *cache, uint64_t entry)
{
	struct span *span = entry_span(entry);
	uint32_t index = (uint16_t)entry - 1U;

	invariant(span->owner == cache && state_of(&span->headers[index + 1]) == STATE_FREED);
	invariant(!(span->free_bits[index / 64] >> index % 64 & 1));
	span->free_bits[index / 64] |= (uint64_t)1 << index % 64;
	span->free_count++;
	if (unlikely(span->free_count == worth_revisiting(span) ||
	             span->free_count == nearly_all_slots(span) ||
	             span->free_count == span->slot_count))
		span_gained_room(cache, span);
}

static void send_outbox(struct slot_batch **outbox)
{
	struct slot_batch *batch = *outbox;
	struct heap_cache *owner = batch->owner;
	struct slot_batch *first = owner->inbox;

	*outbox = NULL;
	owner->inbox_bytes += batch->bytes;
	do
		atomic_store_explicit(&batch->next, first, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&owner->inbox, &first, batch));
}

static void release_remote(struct heap_cache *cache, uint64_t entry)
{
	const struct span *span = entry_span(entry);
	struct heap_cache *owner = span->owner;
	struct slot_batch **outbox = &cache->outboxes[span->outbox];

	if (*outbox && (*outbox)->owner != owner)
		send_outbox(outbox);
	/* Without memory for a batch the slot is never used again, which is safe. */
	if (!*outbox && !(*outbox = slot_batch_take()))
		return;
	struct slot_batch *batch = *outbox;

	batch->owner = owner;
	batch->entries[batch->count++] = entry;
	batch->bytes += (uint32_t)span->slot_size;
	if (batch->count == BATCH_ENTRIES || batch->bytes >= BATCH_BYTES)
		send_outbox(outbox);
}

static ALWAYS_INLINE void release_slots(struct heap_cache *cache, struct slot_batch *batch)
{
	for (const uint64_t *entry = batch->entries, *end = entry + batch->count; entry < end;
	     entry++) {
		if (likely(entry_span(*entry)->owner == cache))
			release_own(cache, *entry);
		else
			release_remote(cache, *entry);
	}
	slot_batch_recycle(batch);
}

void cache_release(struct heap_cache *cache, struct slot_batch *batch)
{
	lock_own(cache);
	release_slots(cache, batch);
	trim_excess(cache);
	unlock(cache);
}

/* A slot whose span has been adopted since it was sent is sent on. */
static void open_inbox(struct heap_cache *cache)
{
	struct slot_batch *next;

	for (struct slot_batch *batch = atomic_exchange(&cache->inbox, NULL); batch; batch = next) {
		next = batch->next;
		cache->inbox_bytes -= batch->bytes;
		release_slots(cache, batch);
	}
}

/*
 * Only pooled caches pass on spans that have blocks. With others, a block's owner tells whether its
 * free needs a time stamp.
 */
static struct span *usable_to_adopt(const struct heap_cache *cache, const struct heap_cache *other,
                                    unsigned size_class)
{
	return cache->role == CACHE_POOLED && other->role == CACHE_POOLED
	               ? TAILQ_FIRST(&other->spans[size_class].usable)
	               : NULL;
}

static void adopt(struct heap_cache *cache, struct span *span, struct span_list *list)
{
	move_to(span->owner, span, NULL);
	set_owner(span, cache);
	move_to(cache, span, list);
}

/* The slow lock keeps signals, scans and forks away from a thread that the owner may wait for. */
static void adopt_from(struct heap_cache *cache, struct heap_cache *other, unsigned wanted_class)
{
	size_t goal = cache->empty_bytes + WORTH_ADOPTING;
	uint8_t none = HOLDER_NONE;
	struct span *span;

	invariant(slow_lock_is_held());
	if (!atomic_compare_exchange_strong(&other->holder, &none, HOLDER_ADOPTER))
		return;
	open_inbox(other);
	if ((span = usable_to_adopt(cache, other, wanted_class)))
		adopt(cache, span, &cache->spans[wanted_class].usable);
	for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++)
		while (cache->empty_bytes < goal &&
		       (span = TAILQ_FIRST(&other->spans[size_class].empty)))
			adopt(cache, span, &cache->spans[size_class].empty);
	unlock(other);
}

/*
 * A span that is partly free is mostly still getting slots back from the quarantine. Used at once,
 * it would scatter new blocks over many cache lines and pages, so it waits unless many do.
 */
static struct span *usable_now(const struct heap_cache *cache, unsigned size_class)
{
	struct span *span = TAILQ_FIRST(&cache->spans[size_class].usable);
	bool waits = span && span->is_small && cache->role == CACHE_PRIVATE &&
	             span->free_count < nearly_all_slots(span) &&
	             cache->usable_bytes < WAITING_BYTES / heap_settings.cache_count;

	return waits ? NULL : span;
}

static bool has_room_for(const struct heap_cache *cache, unsigned size_class)
{
	return usable_now(cache, size_class) || cache->empty_bytes;
}

/*
 * Takes spans from a cache that has many to spare. Else each thread that was once busy, and is now
 * idle or has ended, would keep as much memory as the whole quarantine covers.
 */
static void adopt_spans(struct heap_cache *cache, unsigned size_class)
{
	static struct heap_cache *_Atomic last_tried;
	struct heap_cache *other = last_tried;

	for (uint32_t tries = MIN(heap_settings.cache_count, (uint32_t)ADOPTION_TRIES); tries;
	     tries--) {
		other = other ? other : newest_cache;
		if (other != cache && (other->inbox_bytes + other->empty_bytes > WORTH_ADOPTING ||
		                       usable_to_adopt(cache, other, size_class))) {
			slow_lock();
			adopt_from(cache, other, size_class);
			slow_unlock();
			if (has_room_for(cache, size_class))
				break;
		}
		other = other->older;
	}
	last_tried = other;
}

static struct span *borrow_empty(struct heap_cache *cache, size_t size)
{
	for (unsigned size_class = 0; cache->empty_bytes && size_class < SIZE_CLASSES;
	     size_class++) {
		struct span *span = TAILQ_FIRST(&cache->spans[size_class].empty);

		if (span && span->slot_count > 1 && span_size(span) == size) {
			retire(cache, span);
			return span;
		}
	}
	return NULL;
}

static bool format_for(struct heap_cache *cache, struct span *span, unsigned size_class)
{
	size_t slot_size = slot_size_of(size_class);
	size_t count = slot_size > LARGEST_SHARED ? 1 : (span_size(span) - SPAN_LEAD) / slot_size;

	if (!span_format(span, span->start + SPAN_LEAD, slot_size, (uint32_t)count))
		return false;
	set_owner(span, cache);
	span->size_class = (uint8_t)size_class;
	span->is_small = size_class < SMALL_CLASSES;
	span->last_vector = span->is_small ? last_vector_in(slot_size) : 0;
	big_slots_bytes += budget_share(span);
	return true;
}

static struct span *new_span(struct heap_cache *cache, unsigned size_class)
{
	size_t slot_size = slot_size_of(size_class);
	size_t size = span_size_for(slot_size);
	struct span *span = slot_size <= LARGEST_SHARED ? borrow_empty(cache, size) : NULL;

	if (!span) {
		trim_for_mapping(cache, size);
		if (slot_size > LARGEST_ALWAYS_CACHED && big_slots_bytes + size > BIG_SLOTS_BUDGET)
			return NULL;
	}
	/* A check in another thread may be reading a borrowed span. */
	slow_lock();
	if (!span)
		span = span_carve(size, USE_DENSE);
	if (span && !format_for(cache, span, size_class)) {
		span_destroy(span);
		span = NULL;
	}
	slow_unlock();
	return span;
}

static struct span *next_span(struct heap_cache *cache, unsigned size_class)
{
	if (!usable_now(cache, size_class) && cache->inbox) {
		open_inbox(cache);
		trim_excess(cache);
	}
	if (!has_room_for(cache, size_class))
		adopt_spans(cache, size_class);
	struct span *span = usable_now(cache, size_class);

	if (!span)
		span = TAILQ_FIRST(&cache->spans[size_class].empty);
	if (!span && (span = new_span(cache, size_class)))
		return span;
	/* Without memory, one that waits will do. */
	if (!span && !(span = TAILQ_FIRST(&cache->spans[size_class].usable)))
		return NULL;
	move_to(cache, span, NULL);
	span->next_word = 0;
	return span;
}

/*
 * An access is checked only where it meets guard or freed bytes, so unused slots need them too.
 * They are written a page at a time, which spares a small program the rest. Returns the slots among
 * `bits` that have enough of them ahead: at least the first.
 */
static uint64_t mark_ahead(struct span *span, uint32_t first_slot, uint64_t bits)
{
	char *needed =
		slot_start(span, first_slot + (uint32_t)__builtin_ctzll(bits) + 1) + MARKED_AHEAD;
	char *end = MIN((char *)ROUND_UP((uintptr_t)needed, PAGE_BYTES), span->end);

	if (end > span->marked_end) {
		memset(span->marked_end, GUARD_BYTE, (size_t)(end - span->marked_end));
		span->marked_end = end;
	}
	if (span->marked_end == span->end)
		return bits;
	uint32_t count = slot_of(span, span->marked_end - MARKED_AHEAD) - first_slot;

	return count < 64 ? bits & (((uint64_t)1 << count) - 1) : bits;
}

static bool take_word(struct ready_slots *ready, struct span *span)
{
	for (; span && span->next_word * 64 < span->slot_count; span->next_word++) {
		uint64_t *word = &span->free_bits[span->next_word];

		if (!*word)
			continue;
		ready->first_slot = span->next_word * 64 + 1;
		ready->start = slot_start(span, ready->first_slot);
		ready->headers = span->headers;
		ready->last_vector = span->last_vector;
		ready->bits = span->marked_end == span->end
		                      ? *word
		                      : mark_ahead(span, ready->first_slot, *word);
		invariant(ready->bits);
		*word &= ~ready->bits;
		span->free_count -= (uint32_t)__builtin_popcountll(ready->bits);
		span->next_word += !*word;
		return true;
	}
	return false;
}

bool cache_refill(struct heap_cache *cache, unsigned size_class)
{
	struct ready_slots *ready = &cache->ready[size_class];
	struct span **span = &cache->spans[size_class].current;
	struct span *spent = *span;

	lock_own(cache);
	/* Any of them may have been freed by another thread, and released by this one. */
	cache->took_shared_memory = true;
	if (!take_word(ready, spent)) {
		*span = NULL;
		if (spent)
			span_gained_room(cache, spent);
		*span = next_span(cache, size_class);
		take_word(ready, *span);
	}
	unlock(cache);
	return ready->bits;
}
