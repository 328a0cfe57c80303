#include "guest/access/aarch64/decoder.h"

#include "shared/base/compiler.h"

#include <stddef.h>

#define IS(word, mask, value) (((word) & (mask)) == (value))
#define IS_CONDITIONAL_BRANCH(word) IS(word, 0xFF000000, 0x54000000)
#define IS_TEST_AND_BRANCH(word) IS(word, 0x7E000000, 0x36000000)

enum {
	ADRP_PAGE = 4096
};

/* The first row that matches counts. */
static const struct {
	uint32_t mask, value;
	enum flow flow;
} flows[] = {
	{ 0x1F000000, 0x10000000, FLOW_ADDRESS },
	{ 0x3B000000, 0x18000000, FLOW_LITERAL },
	{ 0xFC000000, 0x14000000, FLOW_JUMP },
	{ 0xFC000000, 0x94000000, FLOW_CALL },
	{ 0xFF00000E, 0x5400000E, FLOW_JUMP },   /* b.al and b.nv */
	{ 0xFF000000, 0x54000000, FLOW_BRANCH }, /* b.cond */
	{ 0x7C000000, 0x34000000, FLOW_BRANCH }, /* cbz, tbz and their opposites */
	{ 0xFFBFFC1F, 0xD61F0000, FLOW_INDIRECT_JUMP },
	{ 0xFFFFFC1F, 0xD63F0000, FLOW_INDIRECT_CALL },
	{ 0xFFFFFBFF, 0xD65F0BFF, FLOW_AUTHENTICATED_RETURN },
	{ 0xFFE0001F, 0xD4000001, FLOW_SYSTEM_CALL },
	{ 0xFF000000, 0xD4000000, FLOW_TRAP }, /* brk and hlt */
	{ 0xFFFF0000, 0x00000000, FLOW_TRAP }, /* udf */
	/* smstart: the translator's system calls would end the streaming mode. */
	{ 0xFFFFF9FF, 0xD503417F, FLOW_UNSUPPORTED },
	{ 0xFF000000, 0xD5000000, FLOW_NEXT },        /* hints, barriers and system registers */
	{ 0x1C000000, 0x14000000, FLOW_UNSUPPORTED }, /* all other branches */
};

enum flow decode_flow(uint32_t word)
{
	for (size_t i = 0; i < COUNT_OF(flows); i++)
		if (IS(word, flows[i].mask, flows[i].value))
			return flows[i].flow;
	return FLOW_NEXT;
}

uintptr_t decode_target(uint32_t word, uintptr_t pc)
{
	intptr_t distance = signed_bits(word, 5, IS_TEST_AND_BRANCH(word) ? 14 : 19);

	if (decode_flow(word) == FLOW_ADDRESS) {
		distance = 4 * distance + bits(word, 29, 2);
		return word >> 31 ? ROUND_DOWN(pc, ADRP_PAGE) + (uintptr_t)distance * ADRP_PAGE
		                  : pc + (uintptr_t)distance;
	}
	if (IS(word, 0x7C000000, 0x14000000))
		distance = signed_bits(word, 0, 26);
	return pc + (uintptr_t)distance * INSTRUCTION_BYTES;
}

uint32_t opposite_branch(uint32_t word)
{
	uint32_t distance = IS_TEST_AND_BRANCH(word) ? 0x0007FFE0 : 0x00FFFFE0;

	return ((word ^ (IS_CONDITIONAL_BRANCH(word) ? 1 : 1 << 24)) & ~distance) | 2 << 5;
}

static struct access plain(uint32_t word, unsigned size, bool is_write)
{
	return (struct access){ ACCESS_PLAIN,
		                .size = (uint8_t)size,
		                .base = (uint8_t)bits(word, 5, 5),
		                .index = ZERO_REGISTER,
		                .extension = EXTENSION_NONE,
		                .is_write = is_write };
}

static bool is_load(uint32_t word)
{
	return bits(word, 22, 1);
}

static bool is_for_vectors(uint32_t word)
{
	return bits(word, 26, 1);
}

/*
 * Exclusive pairs, acquire and release, compare and swap. A test between the two of a pair could
 * make its store fail each time, so the load stands for both.
 */
static struct access ordered_access(uint32_t word)
{
	bool is_exclusive = !bits(word, 23, 1);
	bool is_pair_or_swap = bits(word, 21, 1);
	bool is_pair = is_exclusive && is_pair_or_swap;

	if (is_exclusive && !is_load(word) && (!is_pair || word >> 31))
		return (struct access){ 0 };
	return plain(word, is_pair ? 8U << bits(word, 30, 1) : 1U << (word >> 30),
	             is_exclusive || is_pair_or_swap || !is_load(word));
}

static struct access unscaled_ordered_access(uint32_t word)
{
	struct access access = plain(word, 1U << (word >> 30), !bits(word, 22, 2));

	access.offset = signed_bits(word, 12, 9);
	return access;
}

/* A copy or a fill is three instructions, of which the first is checked for all. */
static struct access bulk_access(uint32_t word)
{
	bool is_fill = bits(word, 22, 2) == 3;

	if (is_fill ? bits(word, 14, 2) : bits(word, 22, 2))
		return (struct access){ 0 };
	return (struct access){ is_fill ? ACCESS_FILL : ACCESS_COPY,
		                .base = (uint8_t)bits(word, 0, 5),
		                .index = (uint8_t)bits(word, 16, 5),
		                .count = (uint8_t)bits(word, 5, 5) };
}

static struct access pair_access(uint32_t word)
{
	const unsigned post_indexed = 1;
	unsigned size = 4U << (is_for_vectors(word) ? word >> 30 : word >> 31);
	struct access access = plain(word, 2 * size, !is_load(word));

	if (IS(word, 0xC4400000, 0x40000000)) /* stgp, which stores a tag */
		return (struct access){ 0 };
	if (bits(word, 23, 2) != post_indexed)
		access.offset = signed_bits(word, 15, 7) * (int32_t)size;
	return access;
}

static struct access atomic_access(uint32_t word)
{
	const unsigned swap = 8;
	const unsigned load_acquire = 12;
	unsigned operation = bits(word, 12, 4);

	return operation <= swap || operation == load_acquire
	               ? plain(word, 1U << (word >> 30), operation != load_acquire)
	               : (struct access){ 0 };
}

static struct access register_access(uint32_t word)
{
	const unsigned post_indexed = 1;
	const unsigned register_offset = 2;
	unsigned operation = bits(word, 22, 2);
	unsigned scale = is_for_vectors(word) && operation >= 2 ? 4 : word >> 30;
	struct access access =
		plain(word, 1U << scale, is_for_vectors(word) ? !is_load(word) : !operation);

	if (IS(word, 0xC4C00000, 0xC0800000)) /* a prefetch */
		return (struct access){ 0 };
	if (bits(word, 24, 1)) {
		access.offset = (int32_t)(bits(word, 10, 12) << scale);
	} else if (!bits(word, 21, 1)) {
		access.offset = bits(word, 10, 2) == post_indexed ? 0 : signed_bits(word, 12, 9);
	} else if (bits(word, 10, 2) == register_offset) {
		access.index = (uint8_t)bits(word, 16, 5);
		access.extension = (uint8_t)bits(word, 13, 3);
		access.shift = (uint8_t)(bits(word, 12, 1) * scale);
	} else {
		access.kind = ACCESS_NONE; /* its base is a signed pointer */
	}
	return access;
}

/* ld1 to ld4 and their stores, of whole registers. */
static struct access structures_access(uint32_t word)
{
	static const uint8_t register_counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	return plain(word, register_counts[bits(word, 12, 4)] * (8U << bits(word, 30, 1)),
	             !is_load(word));
}

/* The same, of one lane. */
static struct access lane_access(uint32_t word)
{
	const unsigned replicating = 3;
	unsigned count = (bits(word, 13, 1) << 1 | bits(word, 21, 1)) + 1;
	unsigned scale = bits(word, 14, 2);

	if (scale == replicating)
		scale = bits(word, 10, 2);
	else if (scale == 2)
		scale += bits(word, 10, 1);
	return plain(word, count << scale, !is_load(word));
}

static struct access predicated(uint32_t word, unsigned memory_scale, unsigned element_scale,
                                unsigned register_count)
{
	struct access access = plain(word, register_count << memory_scale, bits(word, 30, 1));
	bool has_index = bits(word, 13, 3) != 5 && bits(word, 13, 3) != 7;

	access.kind = ACCESS_PREDICATED;
	access.predicate = (uint8_t)bits(word, 10, 3);
	access.element_size = (uint8_t)(1 << element_scale);
	access.shift = (uint8_t)memory_scale;
	if (has_index)
		access.index = (uint8_t)bits(word, 16, 5);
	else
		access.offset = signed_bits(word, 16, 4);
	return access;
}

/* Where the first size is the greater, the two are inverted, and the load extends the sign. */
static struct access predicated_load(uint32_t word)
{
	unsigned memory = bits(word, 23, 2);
	unsigned element = bits(word, 21, 2);

	return memory <= element ? predicated(word, memory, element, 1)
	                         : predicated(word, 3 - memory, 3 - element, 1);
}

static struct access unknown_access(uint32_t word)
{
	return (struct access){ ACCESS_UNKNOWN, .base = (uint8_t)bits(word, 5, 5) };
}

static struct access predicated_store(uint32_t word)
{
	unsigned memory = bits(word, 23, 2);
	unsigned element = bits(word, 21, 2);

	return memory <= element ? predicated(word, memory, element, 1) : unknown_access(word);
}

static struct access predicated_structures(uint32_t word)
{
	return predicated(word, bits(word, 23, 2), bits(word, 23, 2), bits(word, 21, 2) + 1);
}

static const struct {
	uint32_t mask, value;
	struct access (*decode)(uint32_t word);
} accesses[] = {
	{ 0x3F200C00, 0x38200000, atomic_access },
	{ 0x3A000000, 0x38000000, register_access },
	{ 0x3A000000, 0x28000000, pair_access },
	{ 0x3F000000, 0x08000000, ordered_access },
	{ 0x3F200C00, 0x19000000, unscaled_ordered_access },
	{ 0xFB200C00, 0x19000400, bulk_access },
	{ 0xBF000000, 0x0C000000, structures_access },
	{ 0xBF000000, 0x0D000000, lane_access },
	/* Each of SVE's has a form with a constant, and one with an index. */
	{ 0xFE10E000, 0xA400A000, predicated_load },
	{ 0xFE00E000, 0xA4004000, predicated_load },
	{ 0xFE10E000, 0xE400E000, predicated_store },
	{ 0xFE00E000, 0xE4004000, predicated_store },
	{ 0xFE10E000, 0xA400E000, predicated_structures },
	{ 0xFE00E000, 0xA400C000, predicated_structures },
	{ 0xFE10E000, 0xE410E000, predicated_structures },
	{ 0xFE00E000, 0xE4006000, predicated_structures },
	{ 0x9E000000, 0x84000000, unknown_access },
};

struct access decode_access(uint32_t word)
{
	for (size_t i = 0; i < COUNT_OF(accesses); i++) {
		if (!IS(word, accesses[i].mask, accesses[i].value))
			continue;
		struct access access = accesses[i].decode(word);
		bool is_invalid = access.kind == ACCESS_PLAIN && !access.size;

		return is_invalid || access.base == STACK_POINTER ? (struct access){ 0 } : access;
	}
	return (struct access){ 0 };
}
