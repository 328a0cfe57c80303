#include "guest/access/x86_64/decoder.h"

#include "guest/access/x86_64/form_cache.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/private_library.h"
#include "shared/base/compiler.h"

#include <Zydis/Decoder.h>
#include <string.h>
#include <sys/param.h>

enum {
	WIDEST_VECTOR = 64,
	PREFIX_FS = 0x64,
	PREFIX_GS = 0x65
};

#define REPEAT_PREFIXES (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct link_map library;
static ZydisDecoder decoder;
static __typeof__(ZydisDecoderDecodeInstruction) *decode_instruction;
static __typeof__(ZydisDecoderDecodeOperands) *decode_operands;

bool decoder_start(const char *path)
{
	return private_library_map(path, &library);
}

static bool prepare_zydis(void)
{
	private_library_relocate(&library);
	__typeof__(ZydisDecoderInit) *init = dynamic_find(&library, "ZydisDecoderInit");

	decode_instruction = dynamic_find(&library, "ZydisDecoderDecodeInstruction");
	decode_operands = dynamic_find(&library, "ZydisDecoderDecodeOperands");
	return init && decode_instruction && decode_operands &&
	       ZYAN_SUCCESS(init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));
}

static bool run_zydis(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
	static bool has_tried;
	static bool is_ready;
	ZydisDecoderContext context;

	/* Most processes of a run find all their forms in the cache, and never come here. */
	if (!has_tried) {
		has_tried = true;
		is_ready = prepare_zydis();
	}
	return is_ready &&
	       ZYAN_SUCCESS(decode_instruction(&decoder, &context, bytes, size,
	                                       &decoded->instruction)) &&
	       ZYAN_SUCCESS(decode_operands(&decoder, &context, &decoded->instruction,
	                                    decoded->operands, decoded->instruction.operand_count));
}

/* The number of a general or vector register of any width, or NO_REGISTER. */
static uint8_t number_of(ZydisRegister name)
{
	static const ZydisRegister classes[][2] = {
		{ ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15 },
		{ ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D },
		{ ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W },
		{ ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL },
		{ ZYDIS_REGISTER_AH, ZYDIS_REGISTER_R15B },
		{ ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_XMM31 },
		{ ZYDIS_REGISTER_YMM0, ZYDIS_REGISTER_YMM31 },
		{ ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31 },
	};

	for (size_t i = 0; name && i < sizeof classes / sizeof classes[0]; i++)
		if (name >= classes[i][0] && name <= classes[i][1])
			return (uint8_t)(name - classes[i][0]);
	return NO_REGISTER;
}

static struct address address_of(const ZydisDecodedOperandMem *memory)
{
	struct address address = { .displacement = (int32_t)memory->disp.value,
		                   .base = number_of(memory->base),
		                   .index = number_of(memory->index),
		                   .scale_log2 = memory->scale
		                                         ? (uint8_t)__builtin_ctz(memory->scale)
		                                         : 0 };

	if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
		address.segment_prefix =
			memory->segment == ZYDIS_REGISTER_FS ? PREFIX_FS : PREFIX_GS;
	return address;
}

/* These name an address without reading it, or read at a distance from it. */
static bool operand_is_no_access(const struct decoded *decoded)
{
	switch (decoded->instruction.meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
	case ZYDIS_CATEGORY_CLDEMOTE:
	case ZYDIS_CATEGORY_CLFLUSHOPT:
	case ZYDIS_CATEGORY_CLWB:
	case ZYDIS_CATEGORY_MPX:
	case ZYDIS_CATEGORY_AMX_TILE:
		return true;
	case ZYDIS_CATEGORY_BITBYTE:
		return decoded->instruction.operand_count_visible == 2 &&
		       decoded->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		       decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
	default:
		return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
		       decoded->instruction.mnemonic == ZYDIS_MNEMONIC_UD0 ||
		       decoded->instruction.mnemonic == ZYDIS_MNEMONIC_UD1;
	}
}

/* The stack, thread-local data, globals and tables at a fixed address are not in the heap. */
static bool may_be_in_heap(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	struct address address = address_of(&operand->mem);
	bool is_gather = operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;

	if ((operand->mem.type != ZYDIS_MEMOP_TYPE_MEM && !is_gather) || address.segment_prefix ||
	    decoded->instruction.address_width != 64 || address.base == RSP ||
	    (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	     decoded->instruction.meta.category != ZYDIS_CATEGORY_STRINGOP))
		return false;
	return address.base != NO_REGISTER || is_gather ||
	       (address.index != NO_REGISTER && !address.scale_log2);
}

static void describe_repeats(const ZydisDecodedInstruction *instruction, struct access *access)
{
	const uint8_t cmps = 0xA6;
	const uint8_t scas = 0xAE;
	uint8_t opcode = instruction->opcode & ~1;

	access->compares_with_rax = opcode == scas;
	if (opcode != cmps && opcode != scas)
		access->kind = ACCESS_REPEATED;
	else
		access->kind = instruction->attributes & ZYDIS_ATTRIB_HAS_REPNE
		                       ? ACCESS_WHILE_UNEQUAL
		                       : ACCESS_WHILE_EQUAL;
}

/* The element size of AVX's moves whose mask is a vector, or 0 for any other instruction. */
static unsigned masked_move_element(ZydisMnemonic mnemonic)
{
	if (mnemonic == ZYDIS_MNEMONIC_VMASKMOVPS || mnemonic == ZYDIS_MNEMONIC_VPMASKMOVD)
		return 4;
	return mnemonic == ZYDIS_MNEMONIC_VMASKMOVPD || mnemonic == ZYDIS_MNEMONIC_VPMASKMOVQ ? 8
	                                                                                      : 0;
}

static void describe_mask(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                          struct access *access)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	unsigned element = masked_move_element(instruction->mnemonic);
	ZydisRegister mask = instruction->avx.mask.reg;

	if (mask > ZYDIS_REGISTER_K0 && mask <= ZYDIS_REGISTER_K7) {
		access->mask = (uint8_t)(mask - ZYDIS_REGISTER_K0);
		access->element_count =
			operand->element_count ? (uint8_t)operand->element_count : 1;
	} else if (element || operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
		access->mask_is_vector = true;
		access->mask = number_of(decoded->operands[element ? 1 : 2].reg.value);
		access->element_count = (uint8_t)(element ? access->size / element : 0);
	} else {
		return;
	}
	access->kind = ACCESS_MASKED;
	/* These touch as many elements as are selected, from the first on. Only that one is
	 * checked. */
	if (instruction->meta.category == ZYDIS_CATEGORY_COMPRESS ||
	    instruction->meta.category == ZYDIS_CATEGORY_EXPAND) {
		access->size = (uint8_t)(operand->element_size / 8);
		access->element_count = 1;
	}
	if (operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB)
		return;
	access->kind = ACCESS_GATHER;
	access->has_wide_indices = instruction->opcode & 1;
	access->element_count = (uint8_t)(instruction->avx.vector_length / 8 /
	                                  (access->has_wide_indices ? 8 : access->size));
}

static struct access access_of(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	unsigned size = operand->size / 8;
	/* Bigger operands are images of the processor's state, which need not be touched in full.
	 */
	struct access access = { .address = address_of(&operand->mem),
		                 .size = size && size <= WIDEST_VECTOR ? (uint8_t)size : 1,
		                 .is_write = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) !=
		                             0 };

	access.is_atomic = decoded->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
	                   decoded->instruction.mnemonic == ZYDIS_MNEMONIC_XCHG;
	if (decoded->instruction.meta.category != ZYDIS_CATEGORY_STRINGOP)
		describe_mask(decoded, operand, &access);
	else if (decoded->instruction.attributes & REPEAT_PREFIXES)
		describe_repeats(&decoded->instruction, &access);
	return access;
}

static void describe_operands(const struct decoded *decoded, struct instruction *instruction)
{
	for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->reg.value == ZYDIS_REGISTER_RBP)
			instruction->changes_frame_pointer |=
				(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (operand->mem.base == ZYDIS_REGISTER_RIP)
			instruction->rip_offset = decoded->instruction.raw.disp.offset;
		else if (operand->mem.base == ZYDIS_REGISTER_EIP)
			instruction->flow = FLOW_UNSUPPORTED;
		else if (may_be_in_heap(decoded, operand) && !operand_is_no_access(decoded))
			instruction->accesses[instruction->access_count++] =
				access_of(decoded, operand);
	}
}

static enum flow flow_of(const ZydisDecodedInstruction *instruction)
{
	bool is_direct = instruction->raw.imm[0].is_relative;

	if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return FLOW_UNSUPPORTED;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_JRCXZ:
	case ZYDIS_MNEMONIC_JECXZ:
	case ZYDIS_MNEMONIC_LOOP:
	case ZYDIS_MNEMONIC_LOOPE:
	case ZYDIS_MNEMONIC_LOOPNE:
		return FLOW_COUNT_BRANCH;
	case ZYDIS_MNEMONIC_XBEGIN:
		return FLOW_TRANSACTION;
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSTEM_CALL;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
	case ZYDIS_MNEMONIC_SYSENTER:
		return FLOW_UNSUPPORTED;
	default:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static void describe_flags(const ZydisDecodedInstruction *decoded, struct instruction *instruction)
{
	const ZydisAccessedFlags *flags = decoded->cpu_flags;
	bool is_shift = decoded->meta.category == ZYDIS_CATEGORY_SHIFT ||
	                decoded->meta.category == ZYDIS_CATEGORY_ROTATE;
	bool is_by_one = decoded->opcode == 0xD0 || decoded->opcode == 0xD1;

	/* The kernel hands the flags back, and a signal handler may look at them. */
	if (instruction->flow >= FLOW_SYSTEM_CALL ||
	    decoded->meta.category == ZYDIS_CATEGORY_INTERRUPT) {
		instruction->flags_read = STATUS_FLAGS;
	} else if (flags) {
		instruction->flags_read = flags->tested & STATUS_FLAGS;
		instruction->flags_written =
			(flags->modified | flags->set_0 | flags->set_1 | flags->undefined) &
			STATUS_FLAGS;
	}
	if (is_shift && decoded->raw.imm[0].size && decoded->operand_width >= 32)
		instruction->count_mask = decoded->operand_width - 1;
	else
		instruction->may_keep_flags =
			(is_shift && !is_by_one) || decoded->attributes & REPEAT_PREFIXES;
}

static void describe_operand(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
	instruction->operand_is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
	instruction->operand = instruction->operand_is_memory
	                               ? address_of(&operand->mem)
	                               : (struct address){ .base = number_of(operand->reg.value),
		                                           .index = NO_REGISTER };
}

static void describe_stack_load(const struct decoded *decoded, struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = decoded->operands;

	if (decoded->instruction.mnemonic != ZYDIS_MNEMONIC_MOV ||
	    operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    operands[0].reg.value != ZYDIS_REGISTER_RSP ||
	    operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return;
	describe_operand(&operands[1], instruction);
	instruction->loads_stack_pointer = !instruction->operand.segment_prefix;
}

static void describe_transfer(const struct decoded *decoded, struct instruction *instruction)
{
	if (instruction->flow == FLOW_BRANCH)
		instruction->condition = decoded->instruction.opcode & 15;
	if (instruction->flow == FLOW_RETURN)
		instruction->popped_bytes = (uint16_t)decoded->instruction.raw.imm[0].value.u;
	if (instruction->flow != FLOW_INDIRECT_JUMP && instruction->flow != FLOW_INDIRECT_CALL)
		return;
	describe_operand(&decoded->operands[0], instruction);
	if (instruction->operand_is_memory &&
	    (decoded->instruction.address_width != 64 ||
	     (instruction->rip_offset && instruction->operand.segment_prefix)))
		instruction->flow = FLOW_UNSUPPORTED;
}

static void remember_form(const uint8_t *bytes, const ZydisDecodedInstruction *decoded,
                          const struct instruction *instruction)
{
	struct field displacement = { decoded->raw.disp.offset, decoded->raw.disp.size / 8 };
	struct field constant = { decoded->raw.imm[0].offset, decoded->raw.imm[0].size / 8 };
	struct instruction_form form = { constant.size ? constant.offset : decoded->length,
		                         displacement, constant };

	if (displacement.size)
		form.opcode_bytes = displacement.offset;
	/* Other encodings scale the displacement, or end with a part of the opcode. */
	if ((decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	     decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) &&
	    (constant.size != 2 || instruction->flow == FLOW_NEXT))
		form_cache_add(bytes, form, instruction);
}

static NOINLINE bool decode_anew(const uint8_t *bytes, size_t size, uintptr_t pc,
                                 struct instruction *instruction)
{
	struct decoded decoded;
	const ZydisDecodedInstruction *zydis = &decoded.instruction;

	if (!run_zydis(bytes, size, &decoded))
		return false;
	*instruction =
		(struct instruction){ .pc = pc, .length = zydis->length, .flow = flow_of(zydis) };
	/* Other forms of nop are hints that a newer processor may give a meaning. */
	instruction->does_nothing = zydis->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
	                            (zydis->mnemonic == ZYDIS_MNEMONIC_NOP &&
	                             (zydis->opcode == 0x90 || zydis->opcode == 0x1F));
	describe_operands(&decoded, instruction);
	describe_transfer(&decoded, instruction);
	describe_stack_load(&decoded, instruction);
	describe_flags(zydis, instruction);
	if (instruction->rip_offset)
		instruction->target =
			instruction_end(instruction) + (uintptr_t)zydis->raw.disp.value;
	else if (zydis->raw.imm[0].is_relative)
		instruction->target =
			instruction_end(instruction) + (uintptr_t)zydis->raw.imm[0].value.s;
	remember_form(bytes, zydis, instruction);
	return true;
}

bool decode(const uint8_t *bytes, size_t size, uintptr_t pc, struct instruction *instruction)
{
	uint8_t padded[FORM_READ_BYTES];

	/* The cache of forms reads ahead, which the last bytes of some code may not allow. */
	if (unlikely(size < sizeof padded))
		bytes = memcpy(memset(padded, 0, sizeof padded), bytes, size);
	if ((!form_cache_find(bytes, pc, instruction) &&
	     !decode_anew(bytes, MAX(size, sizeof padded), pc, instruction)) ||
	    instruction->length > size)
		return false;
	if (instruction->count_mask && !(bytes[instruction->length - 1] & instruction->count_mask))
		instruction->flags_written = 0;
	return true;
}

/* As a bit for each number. */
static uint64_t general_registers_of(const struct decoded *decoded, uint8_t *base)
{
	uint64_t used = 0;

	for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->reg.value <= ZYDIS_REGISTER_R15)
			used |= (uint64_t)1 << number_of(operand->reg.value);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		         operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM)
			*base = number_of(operand->mem.base);
	}
	return used;
}

enum machine_register decoder_rebase(uint8_t *bytes, const struct instruction *instruction)
{
	/* The prefixes may add 8 to these, so Zydis is asked what comes of each. */
	static const uint8_t candidates[] = { RSI, RDI, RBX, RDX };
	const uint8_t with_displacement = 0x80;
	uint8_t *modrm = &bytes[instruction->rip_offset - 1];
	struct decoded decoded;

	memset(modrm + 1, 0, sizeof(int32_t));
	for (size_t i = 0; i < sizeof candidates; i++) {
		uint8_t base = NO_REGISTER;

		*modrm = (uint8_t)((*modrm & 0x38) | with_displacement | candidates[i]);
		if (run_zydis(bytes, instruction->length, &decoded) &&
		    !(general_registers_of(&decoded, &base) & ((uint64_t)1 << RSP)) &&
		    !(general_registers_of(&decoded, &base) >> base & 1))
			return base;
	}
	return NO_REGISTER;
}
