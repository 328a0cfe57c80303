/* Properties of the debug heap, on random traffic with random faults. */
#include "support/random.h"
#include "support/shell.h"

#include "shared/heap/heap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
	SLOTS = 512,
	THREADS = 4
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
	options.quarantine_bytes = 64 << 10;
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
			assert_true(all_are(blocks[i] - 4, 4, 0xFD) &&
			            all_are(blocks[i] + sizes[i], 4, 0xFD));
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_are_aligned_filled_guarded_and_disjoint),
		cmocka_unit_test(each_fault_is_reported_once_and_exactly),
		cmocka_unit_test(a_write_after_free_is_found_when_the_slot_is_reused),
		cmocka_unit_test(huge_blocks_keep_their_bytes_and_inherit_none),
		cmocka_unit_test(threads_free_each_others_blocks),
		cmocka_unit_test(a_long_overflow_is_one_error_whichever_block_is_freed_first),
	};

	return cmocka_run_group_tests_name("heap", tests, start_heap, NULL);
}
