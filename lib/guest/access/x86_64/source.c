#include "guest/access/x86_64/source.h"

#include "guest/access/x86_64/decoder.h"
#include "guest/unwind/rules.h"

#include <string.h>
#include <sys/param.h>

enum frame_pointer {
	FRAME_POINTER_UNKNOWN,
	FRAME_POINTER_IN_USE,
	FRAME_POINTER_ABSENT /* rbp is a register like any other */
};

static enum frame_pointer frame_pointer_at(uintptr_t pc)
{
	struct cfi_row row;

	return rules_find_row(pc, &row) && row.state.cfa_register == REGISTER_FP
	               ? FRAME_POINTER_IN_USE
	               : FRAME_POINTER_ABSENT;
}

/* Whether its bytes are those of  add SUM, ADDEND  in 64 bits. */
static bool is_addition(const uint8_t *bytes, unsigned sum, unsigned addend)
{
	return bytes[0] == (0x48 | addend / 8 << 2 | sum / 8) && bytes[1] == 0x01 &&
	       bytes[2] == (0xC0 | addend % 8 << 3 | sum % 8);
}

/*
 * A switch ends in  movsxd r, [table + 4 * index];  add r, table;  jmp r.  Its table lies beside
 * the code, and in a module of some 40 MB each entry would look like a mark.
 */
static void drop_test_of_switch(struct source *source)
{
	if (source->count < 3)
		return;
	struct instruction *load = &source->instructions[source->count - 3];
	const struct instruction *jump = load + 2;
	const struct access *entry = load->accesses;

	if (jump->flow == FLOW_INDIRECT_JUMP && !jump->operand_is_memory &&
	    load->access_count == 1 && source_bytes(source, load)[1] == 0x63 &&
	    entry->address.scale_log2 == 2 && !source->region.is_generated &&
	    is_addition(source_bytes(source, load + 1), jump->operand.base, entry->address.base))
		load->access_count = 0;
}

static void drop_needless_tests(struct source *source)
{
	enum frame_pointer frame_pointer = FRAME_POINTER_UNKNOWN;

	for (size_t i = 0; i < source->count; i++) {
		struct instruction *instruction = &source->instructions[i];

		if (!source->region.is_checked)
			instruction->access_count = 0;
		if (instruction->access_count && instruction->accesses[0].address.base == RBP) {
			if (frame_pointer == FRAME_POINTER_UNKNOWN)
				frame_pointer = frame_pointer_at(instruction->pc);
			if (frame_pointer == FRAME_POINTER_IN_USE)
				instruction->access_count = 0;
		}
		if (instruction->changes_frame_pointer)
			frame_pointer = FRAME_POINTER_UNKNOWN;
	}
}

static bool decode_in(const struct code_region *region, const uint8_t *bytes, size_t size,
                      uintptr_t pc, struct instruction *instruction)
{
	if (!decode(bytes, size, pc, instruction))
		return false;
	if (instruction->flow == FLOW_INDIRECT_JUMP || instruction->flow == FLOW_INDIRECT_CALL)
		instruction->uses_offset_table =
			instruction->rip_offset &&
			(range_holds(region->relocated, instruction->target) ||
		         range_holds(region->lazily_bound, instruction->target));
	return true;
}

/* `window` is the code that the fragment may take in. */
static bool goes_on(const struct source *source, const struct instruction *instruction,
                    struct range window)
{
	enum flow flow = instruction->flow;

	if (!source->region.is_volatile)
		return flow <= FLOW_TRANSACTION || flow == FLOW_CALL ||
		       flow == FLOW_INDIRECT_CALL || flow == FLOW_SYSTEM_CALL;
	/* Code that may change is compared again once other code has run, or it may have changed
	 * itself. */
	return flow <= FLOW_TRANSACTION &&
	       !(instruction->rip_offset && range_holds(window, instruction->target));
}

void source_read(struct source *source, const struct code_region *region, uintptr_t pc,
                 uintptr_t limit)
{
	/* The address after the last instruction must still fit a position. */
	size_t size = MIN(region->range.end - pc, (size_t)MAX_FRAGMENT_SOURCE - 1);

	source->region = *region;
	source->pc = source->end = pc;
	source->count = 0;
	memcpy(source->bytes, (const void *)pc, size);
	while (source->count < MAX_FRAGMENT_INSTRUCTIONS && source->end < limit) {
		struct instruction *instruction = &source->instructions[source->count];
		size_t offset = source->end - pc;

		if (!decode_in(region, source->bytes + offset, size - offset, source->end,
		               instruction) ||
		    instruction->flow == FLOW_UNSUPPORTED)
			break;
		source->count++;
		source->end += instruction->length;
		if (!goes_on(source, instruction, (struct range){ pc, pc + size }))
			break;
	}
	drop_needless_tests(source);
	drop_test_of_switch(source);
}

bool source_look_at(const struct source *source, uintptr_t pc, struct instruction *instruction)
{
	return !source->region.is_volatile && range_holds(source->region.range, pc) &&
	       decode_in(&source->region, (const uint8_t *)pc, source->region.range.end - pc, pc,
	                 instruction);
}

uintptr_t source_unbound_target(const struct source *source)
{
	const struct instruction *jump =
		&source->instructions[source->count > 1 && source->instructions[0].does_nothing];
	const uint8_t push_constant = 0x68;
	struct instruction first;

	if (jump->flow != FLOW_INDIRECT_JUMP || !jump->uses_offset_table)
		return 0;
	uintptr_t target = *(const volatile uintptr_t *)jump->target;

	if (!source_look_at(source, target, &first))
		return 0;
	return *(const uint8_t *)(first.does_nothing ? instruction_end(&first) : target) ==
	                       push_constant
	               ? target
	               : 0;
}

/* Whether its bytes are those of  mov REGISTER, [rsp - 8]  in 64 bits. */
static bool is_load_of_popped_word(const uint8_t *bytes)
{
	return (bytes[0] & ~4) == 0x48 && bytes[1] == 0x8B && (bytes[2] & 0xC7) == 0x44 &&
	       bytes[3] == 0x24 && bytes[4] == 0xF8;
}

bool source_reads_popped_address(const struct source *source)
{
	for (size_t i = 2; i < source->count; i++)
		if (instruction_is_call(&source->instructions[i - 2]) &&
		    (is_load_of_popped_word(source_bytes(source, &source->instructions[i - 1])) ||
		     is_load_of_popped_word(source_bytes(source, &source->instructions[i]))))
			return true;
	return false;
}
