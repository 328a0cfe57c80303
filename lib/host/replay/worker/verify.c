/* A layer that holds the allocator to its promises. Each live block is full of its own pattern. */
#include "host/replay/worker/worker.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
	ADDRESS_BITS = 48,
	REGION_BITS = 26,
	REGION_MAP_SIZE = 1 << (REGION_BITS - 3),
	MALLOC_ALIGNMENT = 16
};

struct live_block {
	uint64_t request; /* 0 in an unused slot */
	uint64_t size;
	char *start;
};

static const struct backend *inner;
static struct live_block *live;
/* For each region of the address space, a bit for every byte that lies in a live block. */
static _Atomic uint64_t *_Atomic *regions;

static _Atomic uint64_t *ownership_word(uintptr_t address)
{
	size_t index = (address >> REGION_BITS) % ((size_t)1 << (ADDRESS_BITS - REGION_BITS));
	_Atomic uint64_t *bits = regions[index];

	if (!bits) {
		_Atomic uint64_t *fresh = worker_memory(REGION_MAP_SIZE);

		if (atomic_compare_exchange_strong(&regions[index], &bits, fresh))
			bits = fresh;
		else
			munmap((void *)fresh, REGION_MAP_SIZE);
	}
	return &bits[address % (1 << REGION_BITS) / 64];
}

/* Inverts the block's bits; true if any was set. */
static bool flip_ownership(const struct live_block *block)
{
	uintptr_t end = (uintptr_t)block->start + block->size;
	uint64_t were_set = 0;

	for (uintptr_t at = (uintptr_t)block->start; at < end; at = ROUND_DOWN(at, 64) + 64) {
		uint64_t mask = (end - at < 64 ? ((uint64_t)1 << (end - at)) - 1 : UINT64_MAX)
		                << at % 64;

		were_set |= atomic_fetch_xor(ownership_word(at), mask) & mask;
	}
	return were_set != 0;
}

static _Noreturn void stop_at_overlap(const struct op *op, const struct live_block *block)
{
	for (const struct live_block *other = live; other < live + area->slot_count; other++)
		if (other != block && other->request && other->start < block->start + block->size &&
		    block->start < other->start + other->size)
			worker_stop(
				block->request,
				"%s returned %p, which overlaps the live block of request %" PRIu64,
				call_name(op->call), (void *)block->start, other->request);
	worker_stop(block->request, "%s returned %p, which overlaps a live block",
	            call_name(op->call), (void *)block->start);
}

/* The pattern differs from word to word, so that a shifted copy shows. Request 0 gives zeroes. */
static uint64_t pattern_word(uint64_t request, uint64_t offset)
{
	return request * 0x9E3779B97F4A7C15U * (offset | 1);
}

static void write_pattern(const struct live_block *block)
{
	for (uint64_t at = 0; at < block->size; at += 8) {
		uint64_t word = pattern_word(block->request, at);

		if (likely(block->size - at >= 8))
			memcpy(block->start + at, &word, 8);
		else
			memcpy(block->start + at, &word, block->size - at);
	}
}

/* The offset of the first byte that departs from the request's pattern, or `size`. */
static uint64_t first_difference(const char *start, uint64_t size, uint64_t request)
{
	for (uint64_t at = 0; at < size; at += 8) {
		uint64_t word = pattern_word(request, at);

		if (likely(size - at >= 8 && memcmp(start + at, &word, 8) == 0))
			continue;
		for (uint64_t i = 0; i < 8 && at + i < size; i++)
			if (start[at + i] != ((const char *)&word)[i])
				return at + i;
	}
	return size;
}

static void check_untouched(const struct live_block *block)
{
	uint64_t at = first_difference(block->start, block->size, block->request);

	if (at < block->size)
		worker_stop(block->request,
		            "byte %" PRIu64 " of %" PRIu64 " changed while the block was live", at,
		            block->size);
}

/* As in C23, a small block need only suit the objects that fit into it. */
static uint64_t due_alignment(const struct op *op)
{
	uint64_t alignment = MALLOC_ALIGNMENT;

	if (op->alignment_log2)
		return (uint64_t)1 << op->alignment_log2;
	while (alignment > 1 && alignment > op->size)
		alignment /= 2;
	return alignment;
}

static const struct live_block *admit(const struct op *op, char *start)
{
	struct live_block *block = &live[op->slot];

	*block = (struct live_block){ op_request(op), start ? op->size : 0, start };
	if ((uintptr_t)start % due_alignment(op))
		worker_stop(block->request,
		            "%s returned %p, which is not aligned to %" PRIu64 " bytes",
		            call_name(op->call), (void *)start, due_alignment(op));
	if (flip_ownership(block))
		stop_at_overlap(op, block);
	return block;
}

static void dismiss(const struct op *op)
{
	struct live_block *block = &live[op->slot];

	check_untouched(block);
	flip_ownership(block);
	block->request = 0;
}

static char *allocate(const struct op *op)
{
	const struct live_block *block = admit(op, inner->allocate(op));

	if (op->call == CALL_CALLOC) {
		uint64_t at = first_difference(block->start, block->size, 0);

		if (at < block->size)
			worker_stop(block->request,
			            "calloc returned a block whose byte %" PRIu64 " is not zero",
			            at);
	}
	write_pattern(block);
	return block->start;
}

static void release(const struct op *op, char *start)
{
	dismiss(op);
	inner->release(op, start);
}

static char *resize(const struct op *op, char *start)
{
	dismiss(op);
	const struct live_block *block = admit(op + 1, inner->resize(op, start));
	uint64_t kept = op->size < block->size ? op->size : block->size;
	uint64_t at = first_difference(block->start, kept, op_request(op));

	if (at < kept)
		worker_stop(block->request,
		            "realloc lost the contents of request %" PRIu64 " at byte %" PRIu64,
		            op_request(op), at);
	write_pattern(block);
	return block->start;
}

static void finish(void)
{
	for (uint64_t slot = 0; slot < area->slot_count; slot++)
		if (live[slot].request)
			check_untouched(&live[slot]);
}

const struct backend *verifying_backend(const struct backend *verified)
{
	static const struct backend backend = { allocate, release, resize, NULL, finish };

	inner = verified;
	live = worker_memory(area->slot_count * sizeof *live);
	regions = worker_memory(sizeof *regions << (ADDRESS_BITS - REGION_BITS));
	return &backend;
}
