#include "guest/access/x86_64/operand_check.h"

#include "guest/access/range_check.h"

enum {
	WIDEST_VECTOR = 64
};

static ALWAYS_INLINE uintptr_t base_of(const struct gate_frame *frame, const struct access *access)
{
	return gate_frame_register(frame, access->address.base) +
	       (uintptr_t)access->address.displacement;
}

static void check(const struct gate_frame *frame, const struct access *access, uintptr_t address,
                  size_t size)
{
	struct instruction_site site = gate_frame_site(frame);

	range_check(&site, address, size, access->is_write);
}

static bool is_partial_load(const struct access *access, uintptr_t address)
{
	return !access->is_write && range_is_partial_load(address, access->size);
}

/* A bit for each element. */
static uint64_t selected_elements(const struct access *access, size_t element_size)
{
	uint8_t mask[WIDEST_VECTOR];
	uint64_t selected = 0;

	if (!access->mask_is_vector)
		return gate_read_mask(access->mask) & UINT64_MAX >> (64 - access->element_count);
	gate_read_vector(access->mask, false, mask);
	for (size_t i = 0; i < access->element_count; i++)
		selected |= (uint64_t)(mask[(i + 1) * element_size - 1] >> 7) << i;
	return selected;
}

static void check_masked(const struct gate_frame *frame, const struct access *access,
                         uintptr_t address)
{
	size_t element_size = access->size / access->element_count;
	uint64_t selected = selected_elements(access, element_size);

	if (!selected || is_partial_load(access, address))
		return;
	size_t first = (size_t)__builtin_ctzll(selected);
	size_t count = 64 - (size_t)__builtin_clzll(selected) - first;

	check(frame, access, address + first * element_size, count * element_size);
}

static void check_gather(const struct gate_frame *frame, const struct access *access)
{
	union {
		uint8_t bytes[WIDEST_VECTOR];
		int32_t narrow[WIDEST_VECTOR / 4];
		int64_t wide[WIDEST_VECTOR / 8];
	} indices;

	gate_read_vector(access->address.index, !access->mask_is_vector, indices.bytes);
	for (uint64_t selected = selected_elements(access, access->size); selected;
	     selected &= selected - 1) {
		int i = __builtin_ctzll(selected);
		int64_t index = access->has_wide_indices ? indices.wide[i] : indices.narrow[i];

		check(frame, access,
		      base_of(frame, access) + ((uintptr_t)index << access->address.scale_log2),
		      access->size);
	}
}

static void check_repeated(const struct gate_frame *frame, const struct access *access,
                           uintptr_t address)
{
	size_t size = frame->registers[RCX] * access->size;

	check(frame, access,
	      frame->flags & DIRECTION_FLAG ? address + access->size - size : address, size);
}

static uint64_t element_at(uintptr_t address, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)((const volatile uint8_t *)address)[i] << 8 * i;
	return value;
}

/* repe and repne: stray only if no element inside the block ends the repeats. */
static void check_search(const struct gate_frame *frame, const struct access *access,
                         uintptr_t address)
{
	size_t size = access->size;
	uintptr_t step = frame->flags & DIRECTION_FLAG ? -size : size;
	uintptr_t other = frame->registers[access->address.base == RSI ? RDI : RSI];
	uint64_t sought = frame->registers[RAX] & UINT64_MAX >> (64 - 8 * size);
	size_t count = frame->registers[RCX];

	if (heap_valid_bytes(address) == SIZE_MAX)
		return;
	for (; count && range_is_valid(address, size); count--, address += step, other += step) {
		uint64_t wanted = access->compares_with_rax ? sought : element_at(other, size);

		if ((element_at(address, size) == wanted) == (access->kind == ACCESS_WHILE_UNEQUAL))
			return;
	}
	if (count)
		check(frame, access, address, size);
}

static NOINLINE void check_suspect(const struct gate_frame *frame, const struct access *access,
                                   uintptr_t address)
{
	if (access->kind == ACCESS_MASKED)
		check_masked(frame, access, address);
	else if (access->kind == ACCESS_REPEATED)
		check_repeated(frame, access, address);
	else if (access->kind != ACCESS_PLAIN)
		check_search(frame, access, address);
	else if (!is_partial_load(access, address))
		check(frame, access, address, access->size);
}

void operand_check(const struct gate_frame *frame, const struct access *access)
{
	if (access->kind == ACCESS_GATHER) {
		check_gather(frame, access);
		return;
	}
	uintptr_t address =
		base_of(frame, access) +
		(gate_frame_register(frame, access->address.index) << access->address.scale_log2);

	if (access->kind == ACCESS_PLAIN && operand_is_clearly_valid(address, access->size))
		return;
	if (access->kind > ACCESS_MASKED || !range_is_valid(address, access->size))
		check_suspect(frame, access, address);
}
