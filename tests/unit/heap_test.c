/* Properties of the debug heap, on random traffic with random faults. */
#include "support/random.h"
#include "support/shell.h"

#include "shared/heap/bounds.h"
#include "shared/heap/fast_path.h"
#include "shared/heap/heap.h"
#include "shared/heap/stray.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
	SLOTS = 512,
	THREADS = 4,
	QUARANTINE_BYTES = 1 << 20
};

static struct heap_cache *cache;
static struct heap_error last_error;
static atomic_int error_count;
static _Atomic uint64_t last_request;

static void count_error(const struct heap_error *error)
{
	last_error = *error;
	error_count++;
}

static int start_heap(void **state)
{
	struct heap_options options = HEAP_OPTIONS_DEFAULT;

	(void)state;
	options.quarantine_bytes = QUARANTINE_BYTES;
	heap_start(&options, count_error);
	cache = heap_cache_create();
	return !cache;
}

static uint8_t *allocate(struct heap_cache *from, size_t size, unsigned alignment_log2,
                         enum guard_style guard)
{
	struct heap_request request = { .size = size,
		                        .request = ++last_request,
		                        .alignment_log2 = (uint8_t)alignment_log2,
		                        .type = BLOCK_NORMAL,
		                        .guard = guard };

	return heap_allocate(from, &request);
}

static bool release(struct heap_cache *into, void *pointer, enum heap_call call)
{
	struct heap_block block;

	if (!heap_begin_free(pointer, call, 1, &block))
		return false;
	heap_finish_free(into, (void *)block.address);
	return true;
}

static size_t any_size(uint64_t *seed)
{
	return random_below(seed,
	                    (size_t)8 << random_below(seed, random_below(seed, 200) ? 10 : 21));
}

static bool all_are(const uint8_t *bytes, size_t size, uint8_t value)
{
	return !size || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void expect_error(enum error_kind kind, const void *block, int64_t offset)
{
	assert_int_equal(atomic_exchange(&error_count, 0), 1);
	assert_int_equal(last_error.kind, kind);
	assert_int_equal(last_error.address, (uintptr_t)block);
	assert_int_equal(last_error.offset, offset);
}

static void count_block(const struct heap_block *block, void *count)
{
	(void)block;
	++*(size_t *)count;
}

static size_t live_blocks(void)
{
	size_t count = 0;

	heap_walk(count_block, &count);
	return count;
}

static void blocks_are_aligned_filled_guarded_and_disjoint(void **state)
{
	static uint8_t *blocks[SLOTS];
	static size_t sizes[SLOTS];
	uint64_t seed = 1;

	(void)state;
	for (int step = 0; step < 100000; step++) {
		size_t i = random_below(&seed, SLOTS);
		unsigned alignment =
			random_below(&seed, 20) ? 0 : (unsigned)random_below(&seed, 19);
		enum guard_style guard =
			random_below(&seed, 50) ? GUARD_BYTES : GUARD_PAGE + step % 2;

		if (blocks[i])
			assert_true(all_are(blocks[i], sizes[i], (uint8_t)i) &&
			            release(cache, blocks[i], CALL_FREE));
		sizes[i] = any_size(&seed);
		blocks[i] = allocate(cache, sizes[i], alignment, guard);
		assert_int_equal((uintptr_t)blocks[i] & (15 | ((1U << alignment) - 1)), 0);
		assert_true(all_are(blocks[i], sizes[i] < 4096 ? sizes[i] : 4096, 0xCC));
		if (guard == GUARD_BYTES)
			assert_true(all_are(blocks[i] - 16, 16, 0xFD) &&
			            all_are(blocks[i] + sizes[i], 16, 0xFD));
		memset(blocks[i], (int)i, sizes[i]);
	}
	assert_int_equal(live_blocks(), SLOTS);
	for (size_t i = 0; i < SLOTS; i++)
		assert_true(release(cache, blocks[i], CALL_FREE));
	assert_int_equal(heap_check(MOMENT_CHECK, 0), 0);
	assert_int_equal(error_count, 0);
}

static void each_fault_is_reported_once_and_exactly(void **state)
{
	uint64_t seed = 2;

	(void)state;
	for (int step = 0; step < 3000; step++) {
		size_t size = 2 + random_below(&seed, step % 8 ? 300 : 200000);
		uint8_t *block = allocate(cache, size, step % 5 ? 0 : 6, GUARD_BYTES);
		int64_t near = (int64_t)random_below(&seed, 4);
		int64_t inside = 1 + (int64_t)random_below(&seed, size - 1);

		assert_false(release(cache, block + inside, CALL_FREE));
		expect_error(ERROR_INVALID_FREE, block, inside);
		block[step % 2 ? (int64_t)size + near : -1 - near] = 0;
		assert_true(release(cache, block, CALL_FREE));
		expect_error(step % 2 ? ERROR_OVERFLOW : ERROR_UNDERFLOW, block,
		             step % 2 ? (int64_t)size + near : -1 - near);
		assert_true(all_are(block, size, 0xDD));
		assert_false(release(cache, block, CALL_FREE));
		expect_error(ERROR_DOUBLE_FREE, block, 0);
		if (step % 50 == 0) {
			block[inside] = 0;
			heap_check(MOMENT_CHECK, 0);
			expect_error(ERROR_WRITE_AFTER_FREE, block, inside);
		}
	}
}

static void a_write_after_free_is_found_when_the_slot_is_reused(void **state)
{
	uint8_t *block = allocate(cache, 100, 0, GUARD_BYTES);

	(void)state;
	release(cache, block, CALL_FREE);
	block[99] = 1;
	for (int i = 0; i < 100000 && !error_count; i++)
		release(cache, allocate(cache, 100, 0, GUARD_BYTES), CALL_FREE);
	expect_error(ERROR_WRITE_AFTER_FREE, block, 99);
	assert_int_equal(last_error.moment, MOMENT_REUSE);
}

static void a_long_overflow_is_one_error_whichever_block_is_freed_first(void **state)
{
	uint64_t seed = 3;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct heap_cache *fresh = heap_cache_create();
		size_t size = 1 + random_below(&seed, 900);
		size_t first_freed = random_below(&seed, 16);
		uint8_t *blocks[16];

		for (size_t i = 0; i < COUNT_OF(blocks); i++)
			blocks[i] = allocate(fresh, size, 0, GUARD_BYTES);
		memset(blocks[2], 'x', size + 1 + random_below(&seed, 10 * size));
		for (size_t i = 0; i < COUNT_OF(blocks); i++)
			release(fresh, blocks[(first_freed + i) % COUNT_OF(blocks)], CALL_FREE);
		expect_error(ERROR_OVERFLOW, blocks[2], (int64_t)size);
	}
}

static void huge_blocks_keep_their_bytes_and_inherit_none(void **state)
{
	size_t size = 5 << 20;
	uint8_t *block = allocate(cache, size, 0, GUARD_BYTES);

	(void)state;
	memset(block, 'h', size);
	for (int step = 0; step < 4; step++) {
		size_t grown = size + 777777;
		uint8_t *next = allocate(cache, grown, 0, GUARD_BYTES);

		assert_null(memchr(next, 'h', grown));
		heap_move_bytes(next, block, size);
		assert_true(release(cache, block, CALL_FREE) && all_are(next, size, 'h'));
		block = memset(next, 'h', size = grown);
	}
	assert_true(release(cache, block, CALL_FREE));
	assert_int_equal(error_count, 0);
}

static void *swap_blocks(void *argument)
{
	static _Atomic(uint8_t *) shared[SLOTS];
	struct heap_cache *own = heap_cache_create();
	uint64_t seed = (uintptr_t)argument;

	for (int step = 0; step < 100000; step++) {
		size_t size = any_size(&seed);
		uint8_t *block = allocate(own, size, 0, GUARD_BYTES);

		assert_int_equal(heap_valid_bytes((uintptr_t)block), size);
		memset(block, 'm', size < 64 ? size : 64);
		block = atomic_exchange(&shared[random_below(&seed, SLOTS)], block);
		if (block)
			release(own, block, CALL_FREE);
	}
	return NULL;
}

static void threads_free_each_others_blocks(void **state)
{
	pthread_t threads[THREADS];
	size_t before = live_blocks();

	(void)state;
	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, swap_blocks, (void *)i), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	heap_check(MOMENT_CHECK, 0);
	assert_int_equal(error_count, 0);
	assert_int_equal(live_blocks(), before + SLOTS);
}

static void bounds_agree_with_a_model(void **state)
{
	static uint8_t *blocks[SLOTS];
	static size_t sizes[SLOTS];
	uint64_t seed = 4;

	(void)state;
	assert_int_equal(heap_valid_bytes((uintptr_t)&seed), SIZE_MAX);
	assert_int_equal(heap_valid_bytes(UINTPTR_MAX), SIZE_MAX);
	struct heap_cache *fresh = heap_cache_create();

	for (int step = 0; step < 30000; step++) {
		size_t i = random_below(&seed, SLOTS);

		if (blocks[i]) {
			release(fresh, blocks[i], CALL_FREE);
			assert_int_equal(heap_valid_bytes((uintptr_t)blocks[i] + sizes[i] / 2), 0);
		}
		sizes[i] = any_size(&seed);
		blocks[i] =
			allocate(fresh, sizes[i], step % 20 ? 0 : (unsigned)random_below(&seed, 13),
		                 step % 49 ? GUARD_BYTES : GUARD_PAGE + step % 2);
		uintptr_t start = (uintptr_t)blocks[i];
		uintptr_t probe = start - 64 + random_below(&seed, sizes[i] + 128);
		size_t expected = heap_owns((void *)probe) ? 0 : SIZE_MAX;

		for (size_t other = 0; other < SLOTS; other++)
			if (probe - (uintptr_t)blocks[other] < sizes[other])
				expected = (uintptr_t)blocks[other] + sizes[other] - probe;
		assert_int_equal(heap_valid_bytes(probe), expected);
		assert_int_equal(heap_valid_bytes(start), sizes[i]);
		assert_int_equal(heap_valid_bytes(start - 1 - random_below(&seed, 16)), 0);
		assert_int_equal(heap_valid_bytes(start + sizes[i] + random_below(&seed, 16)), 0);
	}
	for (size_t i = 0; i < SLOTS; i++)
		release(fresh, blocks[i], CALL_FREE);
	assert_int_equal(error_count, 0);
}

static void expect_stray(const uint8_t *block, int64_t offset, size_t size, enum error_kind kind)
{
	uintptr_t start = (uintptr_t)(block + offset);
	struct heap_error error;

	assert_true(heap_explain_access((struct range){ start, start + size }, false, &error));
	assert_int_equal(error.kind, kind);
	assert_int_equal(error.address, (uintptr_t)block);
	assert_int_equal(error.offset, offset);
	assert_int_equal(error.length, size);
}

static void a_stray_access_meets_a_guard_and_is_blamed_on_its_block(void **state)
{
	(void)state;
	for (size_t size = 1; size < 40000; size += 1 + size / 16) {
		struct heap_cache *fresh = heap_cache_create();
		/* Two small blocks share a narrow gap, and each is blamed for its half. */
		int64_t reach = size <= 56 ? 8 : 16;
		uint8_t *blocks[3];

		for (size_t i = 0; i < COUNT_OF(blocks); i++)
			blocks[i] = allocate(fresh, size, 0, GUARD_BYTES);
		for (size_t i = 0; i < COUNT_OF(blocks); i++) {
			assert_true(all_are(blocks[i] + size, gap_after(size), 0xFD));
			for (int64_t distance = 0; distance < reach; distance++) {
				expect_stray(blocks[i], (int64_t)size + distance, 1,
				             ERROR_OVERFLOW);
				expect_stray(blocks[i], -1 - distance,
				             distance + 1 < reach ? 1 : (size_t)reach,
				             ERROR_UNDERFLOW);
			}
		}
		assert_true(all_are(blocks[2] + size, 1024, 0xFD));
		expect_stray(blocks[2], (int64_t)size + 500, 4, ERROR_OVERFLOW);
		expect_stray(blocks[0], -64, 8, ERROR_UNDERFLOW);
		release(fresh, blocks[1], CALL_FREE);
		assert_true(all_are(blocks[1] + size, gap_after(size), 0xFD));
		expect_stray(blocks[1], 0, size, ERROR_READ_AFTER_FREE);
		expect_stray(blocks[0], (int64_t)size + 15, 1, ERROR_OVERFLOW);
		expect_stray(blocks[2], -16, 1, ERROR_UNDERFLOW);
	}
}

static void every_byte_of_a_small_slot_is_checked(void **state)
{
	(void)state;
	for (size_t size = 0; size <= LARGEST_SMALL_BLOCK; size += size < 300 ? 1 : 33) {
		uint8_t *start = allocate(cache, size, 0, GUARD_BYTES);
		struct slot_ref ref = heap_prefetch_free(start);

		if (!ref.span) {
			fail_msg("a block of %zu bytes is not small", size);
			return;
		}
		struct small_block block = small_block_at(ref.span, ref.header, start);
		int64_t end = (int64_t)ref.span->slot_size - SMALL_FRONT_GUARD;

		for (int64_t at = -SMALL_FRONT_GUARD; at < end; at++) {
			start[at] ^= 1;
			assert_int_equal(small_guards_are_intact(block), (size_t)at < size);
			start[at] ^= 1;
		}
		release(cache, start, CALL_FREE);
		assert_true(small_fill_is_intact(block));
		for (int64_t at = -SMALL_FRONT_GUARD; at < end; at++) {
			start[at] ^= 1;
			assert_false(small_fill_is_intact(block));
			start[at] ^= 1;
		}
	}
}

static void write_as_reported(uint8_t *start, size_t size)
{
	heap_expect_access((struct range){ (uintptr_t)start, (uintptr_t)start + size }, true);
	memset(start, 'x', size);
}

static void only_damage_that_no_reported_write_explains_is_an_error(void **state)
{
	uint64_t seed = 5;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct heap_cache *fresh = heap_cache_create();
		size_t size = 2 + random_below(&seed, 2000);
		uint8_t *blocks[16];

		for (size_t i = 0; i < COUNT_OF(blocks); i++)
			blocks[i] = allocate(fresh, size, 0, GUARD_BYTES);
		release(fresh, blocks[5], CALL_FREE);
		write_as_reported(blocks[2], size + 1 + random_below(&seed, 10 * size));
		write_as_reported(blocks[0] + size, 1);
		heap_check(MOMENT_CHECK, 0);
		assert_int_equal(error_count, 0);
		blocks[0][size + 2] = 0;
		for (size_t i = 0; i < COUNT_OF(blocks); i++)
			if (i != 5)
				release(fresh, blocks[i], CALL_FREE);
		expect_error(ERROR_OVERFLOW, blocks[0], (int64_t)size + 2);
	}
}

static bool is_freed_block(const void *start, uint64_t request)
{
	struct heap_block block;

	return heap_find(start, &block) && block.request == request && !block.is_live;
}

/* Caches stand in for threads, so that the order of frees is known. */
static void the_quarantine_holds_the_same_bytes_whoever_frees_them(void **state)
{
	uint64_t seed = 6;

	(void)state;
	for (int round = 0; round < 20; round++) {
		size_t threads = 1 + random_below(&seed, THREADS);
		size_t size = 8 + random_below(&seed, (size_t)16 << round % 10);
		/* Each thread may have a batch that is not full, and so may the first free's. */
		size_t margin = (THREADS + 1) * (BATCH_BYTES + size);
		struct heap_cache *caches[THREADS];
		size_t freed = 0;

		for (size_t i = 0; i < threads; i++)
			caches[i] = heap_cache_create();
		uint8_t *first = allocate(caches[0], size, 0, GUARD_BYTES);
		uint64_t request = last_request;

		release(caches[0], first, CALL_FREE);
		for (; is_freed_block(first, request) && freed < 8 * (size_t)QUARANTINE_BYTES;
		     freed += size)
			release(caches[random_below(&seed, threads)],
			        allocate(caches[0], size, 0, GUARD_BYTES), CALL_FREE);
		assert_in_range(freed, QUARANTINE_BYTES - margin, 2 * QUARANTINE_BYTES);
	}
}

static size_t heap_bytes(void)
{
	size_t bytes = 0;

	for (struct span *span = span_between(0, UINTPTR_MAX); span;
	     span = span_between((uintptr_t)span->end, UINTPTR_MAX))
		bytes += span->kind == SPAN_SLOTS ? span_size(span) : 0;
	return bytes;
}

static void idle_threads_give_up_their_freed_memory(void **state)
{
	size_t before = heap_bytes();

	(void)state;
	for (int thread = 0; thread < 12; thread++) {
		struct heap_cache *fresh = heap_cache_create();

		for (size_t freed = 0; freed < 3 * (size_t)QUARANTINE_BYTES; freed += 16)
			release(fresh, allocate(fresh, 16, 0, GUARD_BYTES), CALL_FREE);
	}
	/* Each slot is twice its block: without adoption this would be 24 quarantines. */
	assert_in_range(heap_bytes() - before, 2 * QUARANTINE_BYTES, 14 * QUARANTINE_BYTES);
	assert_int_equal(error_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idle_threads_give_up_their_freed_memory),
		cmocka_unit_test(bounds_agree_with_a_model),
		cmocka_unit_test(the_quarantine_holds_the_same_bytes_whoever_frees_them),
		cmocka_unit_test(blocks_are_aligned_filled_guarded_and_disjoint),
		cmocka_unit_test(every_byte_of_a_small_slot_is_checked),
		cmocka_unit_test(each_fault_is_reported_once_and_exactly),
		cmocka_unit_test(a_write_after_free_is_found_when_the_slot_is_reused),
		cmocka_unit_test(huge_blocks_keep_their_bytes_and_inherit_none),
		cmocka_unit_test(threads_free_each_others_blocks),
		cmocka_unit_test(a_long_overflow_is_one_error_whichever_block_is_freed_first),
		cmocka_unit_test(a_stray_access_meets_a_guard_and_is_blamed_on_its_block),
		cmocka_unit_test(only_damage_that_no_reported_write_explains_is_an_error),
	};

	return cmocka_run_group_tests_name("heap", tests, start_heap, NULL);
}
