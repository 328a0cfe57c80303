/*
 * What the copier needs to know of one A64 instruction. Only branches, loads and stores matter, and
 * each of their classes is one mask. Anything else is copied as it is.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	INSTRUCTION_BYTES = 4,
	/* As a base, number 31 is the stack pointer; elsewhere it reads as zero. */
	STACK_POINTER = 31,
	ZERO_REGISTER = 31
};

/* Where control goes after an instruction, and whether the instruction knows its own address. */
enum flow {
	FLOW_NEXT,
	FLOW_ADDRESS, /* adr and adrp */
	FLOW_LITERAL, /* a load that is relative to the pc */
	FLOW_BRANCH,
	FLOW_SYSTEM_CALL,
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_JUMP, /* also a return */
	FLOW_INDIRECT_CALL,
	FLOW_AUTHENTICATED_RETURN,
	FLOW_TRAP, /* raises a signal, and what follows it may not be code */
	FLOW_UNSUPPORTED
};

enum access_kind {
	ACCESS_NONE,
	ACCESS_PLAIN,
	ACCESS_PREDICATED, /* SVE: the elements that a predicate selects, side by side */
	ACCESS_COPY,       /* as many bytes as `count` holds, from `index` to `base` */
	ACCESS_FILL,
	ACCESS_UNKNOWN /* SVE's other loads and stores */
};

/* At base + (index, extended, << shift) + offset. A predicated one's offset counts vectors. */
struct access {
	enum access_kind kind;
	int32_t offset;
	uint8_t size; /* of the whole access; of what one element stands for if it is predicated */
	uint8_t base, index, shift;
	uint8_t extension; /* as the instruction encodes it */
	uint8_t predicate, element_size, count;
	bool is_write;
};

enum {
	EXTENSION_NONE = 3,
	EXTENSION_IS_64_BITS = 1,
	EXTENSION_IS_SIGNED = 4
};

static inline uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int32_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

enum flow decode_flow(uint32_t word);
/* Of a direct branch, FLOW_ADDRESS or FLOW_LITERAL. */
uintptr_t decode_target(uint32_t word, uintptr_t pc);
/* For FLOW_BRANCH: the branch with the opposite condition, over the instruction after it. */
uint32_t opposite_branch(uint32_t word);
/* Accesses to the stack, and the store that ends an exclusive pair, count as none. */
struct access decode_access(uint32_t word);
