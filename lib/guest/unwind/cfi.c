#include "guest/unwind/cfi.h"

#include "shared/base/compiler.h"

#include <dwarf.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

enum {
	MAX_REMEMBERED = 4,
	BOOKMARKS = 5,
	BYTES_WORTH_BOOKMARK = 256,
	/* AArch64 says where the return address is signed. We remove a signature wherever it is. */
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2C,
	CFA_NEGATE_RA_STATE = 0x2D
};

/* The first failure sticks, and reads as zeroes. */
struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

/* What the functions that share a common entry (CIE) have in common. */
struct common {
	uint64_t return_column;
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool has_augmentation, is_signal_frame;
	struct cursor instructions;
};

struct machine {
	const struct common *common;
	uintptr_t location;
	struct cfi_state state, initial, remembered[MAX_REMEMBERED];
	unsigned remembered_count;
};

/*
 * Where the last look-up in a long entry stopped. A generated function may make thousands of calls,
 * and to run its entry from the start for each would take quadratic time.
 */
struct bookmark {
	atomic_flag is_in_use; /* whoever finds it so does without */
	uint32_t generation;
	uintptr_t entry, pc;
	struct cursor rest;
	struct machine machine;
};

static struct bookmark bookmarks[BOOKMARKS];

static struct cursor take_span(struct cursor *in, uint64_t size)
{
	in->failed = in->failed || size > (size_t)(in->end - in->at);
	if (in->failed)
		return *in;
	in->at += size;
	return (struct cursor){ in->at - size, in->at, false };
}

/* Inlined, so that each size is a constant and the copy one load. */
static ALWAYS_INLINE uint64_t take_fixed(struct cursor *in, size_t size)
{
	struct cursor bytes = take_span(in, size);
	uint64_t value = 0;

	if (!bytes.failed)
		memcpy(&value, bytes.at, size);
	return value;
}

static uint64_t take_long_leb128(struct cursor *in, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = take_fixed(in, 1);

		value |= (byte & 0x7F) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7)
		                                              : value;
	}
	in->failed = true;
	return 0;
}

static ALWAYS_INLINE uint64_t take_leb128(struct cursor *in, bool is_signed)
{
	bool is_one_byte = !in->failed && in->at < in->end && *in->at < (is_signed ? 0x40 : 0x80);

	return likely(is_one_byte) ? *in->at++ : take_long_leb128(in, is_signed);
}

static uint64_t take_unsigned(struct cursor *in)
{
	return take_leb128(in, false);
}

static uint64_t take_signed(struct cursor *in)
{
	return take_leb128(in, true);
}

static uint64_t take_encoded(struct cursor *in, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)in->at : 0;

	switch (encoding & 0x0F) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + take_fixed(in, 8);
	case DW_EH_PE_udata4:
		return base + take_fixed(in, 4);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)take_fixed(in, 4);
	default:
		in->failed = true;
		return 0;
	}
}

static struct cursor cursor_at(const struct cfi_tables *tables, uintptr_t address)
{
	bool outside =
		!address || address < (uintptr_t)tables->start || address > (uintptr_t)tables->end;

	return (struct cursor){ outside ? tables->end : (const uint8_t *)address, tables->end,
		                outside };
}

static struct cursor entry_at(const struct cfi_tables *tables, uintptr_t address)
{
	struct cursor in = cursor_at(tables, address);

	return take_span(&in, take_fixed(&in, 4));
}

/* The address of the last entry (FDE) that begins at or below `pc`, or 0. */
static uintptr_t search_index(const struct cfi_tables *tables, uintptr_t pc)
{
	uintptr_t base = (uintptr_t)tables->index;
	struct cursor in = cursor_at(tables, base);
	uint64_t version = take_fixed(&in, 1);
	uint8_t pointer_encoding = (uint8_t)take_fixed(&in, 1);
	uint8_t count_encoding = (uint8_t)take_fixed(&in, 1);
	uint64_t table_encoding = take_fixed(&in, 1);
	int32_t pair[2];

	take_encoded(&in, pointer_encoding);
	uint32_t count = (uint32_t)take_encoded(&in, count_encoding);
	struct cursor table = take_span(&in, count * sizeof pair);

	if (table.failed || !count || version != 1 ||
	    table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;
	while (count > 1) {
		const uint8_t *middle = table.at + count / 2 * sizeof pair;

		/* The table is mostly cold, so both places that may come next are fetched. */
		__builtin_prefetch(table.at + count / 4 * sizeof pair);
		__builtin_prefetch(middle + count / 4 * sizeof pair);
		memcpy(pair, middle, sizeof pair);
		table.at = base + (uintptr_t)pair[0] <= pc ? middle : table.at;
		count -= count / 2;
	}
	memcpy(pair, table.at, sizeof pair);
	return base + (uintptr_t)pair[1];
}

static bool read_common(struct cursor in, struct common *common)
{
	uint64_t id = take_fixed(&in, 4);
	uint64_t version = take_fixed(&in, 1);
	struct cursor letters = in;

	while (take_fixed(&in, 1))
		;
	*common = (struct common){ .code_factor = take_unsigned(&in) };
	common->data_factor = (int64_t)take_signed(&in);
	common->return_column = version == 1 ? take_fixed(&in, 1) : take_unsigned(&in);
	uint64_t letter = take_fixed(&letters, 1);

	common->has_augmentation = letter == 'z';
	struct cursor data = take_span(&in, letter == 'z' ? take_unsigned(&in) : 0);

	while (common->has_augmentation && (letter = take_fixed(&letters, 1))) {
		if (letter == 'R')
			common->pointer_encoding = (uint8_t)take_fixed(&data, 1);
		else if (letter == 'P')
			take_encoded(&data, (uint8_t)take_fixed(&data, 1));
		else if (letter == 'L')
			take_fixed(&data, 1);
		else if (letter == 'S')
			common->is_signal_frame = true;
		else if (letter != 'B' &&
		         letter != 'G') /* AArch64's second key, and tagged stacks */
			break;
	}
	common->instructions = in;
	return !in.failed && !data.failed && !id && !letter &&
	       common->return_column < REGISTER_COUNT;
}

static void set_location(struct machine *machine, uint64_t number, enum cfi_location location,
                         uint64_t offset)
{
	if (number >= REGISTER_COUNT)
		return;
	machine->state.offsets[number] = (int32_t)offset;
	machine->state.locations[number] =
		(int32_t)offset == (int64_t)offset ? location : LOCATION_UNSUPPORTED;
}

static void set_cfa(struct cfi_state *state, uint64_t number, uint64_t offset)
{
	bool supported = number < REGISTER_COUNT && (int32_t)offset == (int64_t)offset;

	state->cfa_register = supported ? (uint8_t)number : REGISTER_COUNT;
	state->cfa_offset = (int32_t)offset;
	state->cfa_is_loaded = false;
}

/* Compilers write only two expressions: "fp + n" for a register, and "load fp + n" for the CFA. */
static bool is_fp_expression(struct cursor *in, bool loads, uint64_t *offset)
{
	struct cursor expression = take_span(in, take_unsigned(in));
	bool matches = take_fixed(&expression, 1) == DW_OP_breg0 + REGISTER_FP;

	*offset = take_signed(&expression);
	if (loads && take_fixed(&expression, 1) != DW_OP_deref)
		return false;
	return matches && !expression.failed && expression.at == expression.end;
}

static void run_register_instruction(struct machine *machine, struct cursor *in, unsigned opcode,
                                     uint64_t number)
{
	uint64_t factor = (uint64_t)machine->common->data_factor;
	uint64_t offset;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		offset = take_leb128(in, opcode == DW_CFA_offset_extended_sf);
		set_location(machine, number, LOCATION_AT_CFA, offset * factor);
		break;
	case DW_CFA_restore_extended:
		if (number < REGISTER_COUNT)
			set_location(machine, number, machine->initial.locations[number],
			             (uint64_t)machine->initial.offsets[number]);
		break;
	case DW_CFA_undefined:
		set_location(machine, number, LOCATION_UNDEFINED, 0);
		break;
	case DW_CFA_same_value:
		set_location(machine, number, LOCATION_UNCHANGED, 0);
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		take_unsigned(in);
		set_location(machine, number, LOCATION_UNSUPPORTED, 0);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		if (is_fp_expression(in, false, &offset) && opcode == DW_CFA_expression)
			set_location(machine, number, LOCATION_AT_FP, offset);
		else
			set_location(machine, number, LOCATION_UNSUPPORTED, 0);
		break;
	case DW_CFA_def_cfa:
		set_cfa(&machine->state, number, take_unsigned(in));
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa(&machine->state, number, take_signed(in) * factor);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa(&machine->state, number, (uint64_t)machine->state.cfa_offset);
		break;
	default:
		in->failed = true;
	}
}

static void run_instruction(struct machine *machine, struct cursor *in, unsigned opcode)
{
	struct cfi_state *state = &machine->state;
	uint64_t offset;

	switch (opcode) {
	case DW_CFA_nop:
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += take_fixed(in, 1U << (opcode - DW_CFA_advance_loc1)) *
		                     machine->common->code_factor;
		break;
	case DW_CFA_remember_state:
		in->failed |= machine->remembered_count == MAX_REMEMBERED;
		if (!in->failed)
			machine->remembered[machine->remembered_count++] = *state;
		break;
	case DW_CFA_restore_state:
		in->failed |= !machine->remembered_count;
		if (!in->failed)
			*state = machine->remembered[--machine->remembered_count];
		break;
	case DW_CFA_def_cfa_offset:
		set_cfa(state, state->cfa_register, take_unsigned(in));
		break;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(state, state->cfa_register,
		        take_signed(in) * (uint64_t)machine->common->data_factor);
		break;
	case DW_CFA_def_cfa_expression:
		if (is_fp_expression(in, true, &offset))
			set_cfa(state, REGISTER_FP, offset);
		else
			set_cfa(state, REGISTER_COUNT, 0);
		state->cfa_is_loaded = true;
		break;
	case DW_CFA_GNU_args_size:
		take_unsigned(in);
		break;
	default:
		run_register_instruction(machine, in, opcode, take_unsigned(in));
	}
}

static bool run(struct machine *machine, struct cursor *in, uintptr_t pc)
{
	while (in->at < in->end && !in->failed && machine->location <= pc) {
		unsigned opcode = *in->at++;
		unsigned operand = opcode & 0x3F;

		if (opcode >= DW_CFA_restore)
			run_register_instruction(machine, in, DW_CFA_restore_extended, operand);
		else if (opcode >= DW_CFA_offset)
			run_register_instruction(machine, in, DW_CFA_offset_extended, operand);
		else if (opcode >= DW_CFA_advance_loc)
			machine->location += operand * machine->common->code_factor;
		else
			run_instruction(machine, in, opcode);
	}
	return !in->failed;
}

static bool run_from_bookmark(struct machine *machine, struct cursor *in, uintptr_t pc,
                              uint32_t generation)
{
	uintptr_t entry = (uintptr_t)in->at;
	struct bookmark *bookmark = &bookmarks[entry % BOOKMARKS];
	const struct common *common = machine->common;

	if (atomic_flag_test_and_set(&bookmark->is_in_use))
		return run(machine, in, pc);
	if (bookmark->entry == entry && bookmark->generation == generation && bookmark->pc <= pc) {
		*in = bookmark->rest;
		*machine = bookmark->machine;
		machine->common = common;
	}
	bool is_sound = run(machine, in, pc);

	bookmark->generation = generation;
	bookmark->entry = entry;
	bookmark->pc = pc;
	bookmark->rest = *in;
	bookmark->machine = *machine;
	atomic_flag_clear(&bookmark->is_in_use);
	return is_sound;
}

bool cfi_find(const struct cfi_tables *tables, uintptr_t pc, struct cfi_row *row)
{
	struct cursor in = entry_at(tables, search_index(tables, pc));
	uintptr_t common_address = (uintptr_t)in.at;
	struct common common;

	common_address -= take_fixed(&in, 4);
	if (in.failed || !read_common(entry_at(tables, common_address), &common))
		return false;
	uintptr_t function = take_encoded(&in, common.pointer_encoding);
	uint64_t size = take_encoded(&in, common.pointer_encoding & 0x0F);
	struct machine machine = { .common = &common,
		                   .location = function,
		                   .state.cfa_register = REGISTER_COUNT };

	if (common.has_augmentation)
		take_span(&in, take_unsigned(&in));
	if (pc - function >= size || !run(&machine, &common.instructions, pc))
		return false;
	machine.initial = machine.state;
	if (!(in.end - in.at < BYTES_WORTH_BOOKMARK
	              ? run(&machine, &in, pc)
	              : run_from_bookmark(&machine, &in, pc, tables->generation)))
		return false;
	machine.state.locations[REGISTER_RETURN] = machine.state.locations[common.return_column];
	machine.state.offsets[REGISTER_RETURN] = machine.state.offsets[common.return_column];
	*row = (struct cfi_row){ function, common.is_signal_frame, machine.state };
	return true;
}
