/* What the copier needs to know of one x86-64 instruction. */
#pragma once

#include "shared/system/cpu.h"

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As instructions encode them. */
enum machine_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	MACHINE_REGISTERS = 16,
	NO_REGISTER = 32 /* past the vector registers, which can be an index too */
};

enum {
	LONGEST_INSTRUCTION = CPU_LONGEST_INSTRUCTION,
	STATUS_FLAGS = 0x8D5, /* carry, parity, adjust, zero, sign and overflow */
	TRAP_FLAG = 0x100,
	DIRECTION_FLAG = 0x400
};

/* Where control goes after an instruction. */
enum flow {
	FLOW_NEXT,
	FLOW_BRANCH,
	FLOW_COUNT_BRANCH, /* jrcxz and loop, which have only a short form */
	FLOW_TRANSACTION,  /* xbegin: to its target if the transaction aborts */
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_JUMP,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_SYSTEM_CALL,
	FLOW_TRAP, /* raises a signal, and what follows it may not be code */
	FLOW_UNSUPPORTED
};

enum access_kind {
	ACCESS_PLAIN,
	ACCESS_MASKED,      /* only the elements that a mask selects */
	ACCESS_GATHER,      /* each selected element at an index of its own */
	ACCESS_REPEATED,    /* rcx elements */
	ACCESS_WHILE_EQUAL, /* repe cmps or scas */
	ACCESS_WHILE_UNEQUAL,
	ACCESS_KIND_COUNT
};

/* base + (index << scale_log2) + displacement */
struct address {
	int32_t displacement;
	uint8_t base, index, scale_log2;
	uint8_t segment_prefix; /* of fs or gs; else 0 */
};

/* A memory operand that may lie in the heap. */
struct access {
	struct address address;
	uint8_t size; /* of the whole operand; of one element if it is repeated or gathered */
	uint8_t kind : 3;
	uint8_t is_write : 1;
	uint8_t is_atomic : 1;
	uint8_t mask_is_vector : 1; /* its elements' top bits select; else it is one of k1 to k7 */
	uint8_t has_wide_indices : 1;
	uint8_t compares_with_rax : 1; /* scas, not cmps */
	uint8_t mask;                  /* the register's number */
	uint8_t element_count;
};

static_assert(ACCESS_KIND_COUNT <= 1 << 3, "an access holds its kind in three bits");

struct instruction {
	uintptr_t pc;
	uintptr_t target; /* of a direct branch, or of an operand relative to rip */
	struct access accesses[2];
	struct address operand; /* that gives a new rip or rsp; a base alone if it is a register */
	uint16_t flags_read, flags_written;
	uint16_t popped_bytes; /* by a return, beyond its address */
	uint8_t length;
	uint8_t flow;
	uint8_t condition; /* of a branch: the low four bits of its opcode */
	uint8_t access_count;
	uint8_t rip_offset;      /* where the displacement from rip lies in it; 0 if it has none */
	uint8_t count_mask;      /* of a shift by a constant, which is its last byte; else 0 */
	bool may_keep_flags : 1; /* with a count of 0, it writes none */
	bool operand_is_memory : 1;
	/* A jump or call through the global offset table. It follows the calling convention. */
	bool uses_offset_table : 1;
	bool does_nothing : 1;
	bool changes_frame_pointer : 1;
	bool loads_stack_pointer : 1; /* a mov from `operand` to rsp */
};

static inline uintptr_t instruction_end(const struct instruction *instruction)
{
	return instruction->pc + instruction->length;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}
