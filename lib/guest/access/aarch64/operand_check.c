#include "guest/access/aarch64/operand_check.h"

#include "guest/access/range_check.h"

enum {
	VECTOR_REGISTERS = 32
};

static void check(const struct gate_frame *frame, uintptr_t address, size_t size, bool is_write)
{
	struct instruction_site site = gate_frame_site(frame);

	range_check(&site, cpu_without_tag(address), size, is_write);
}

/* Without the offset. */
static uintptr_t address_of(const struct gate_frame *frame, struct access access)
{
	uintptr_t index = gate_frame_register(frame, access.index);

	if (!(access.extension & EXTENSION_IS_64_BITS))
		index = access.extension & EXTENSION_IS_SIGNED ? (uintptr_t)(int32_t)index
		                                               : (uint32_t)index;
	return cpu_without_tag(gate_frame_register(frame, access.base) + (index << access.shift));
}

static void check_plain(const struct gate_frame *frame, struct access access)
{
	uintptr_t address = address_of(frame, access) + (uintptr_t)access.offset;

	if (access.is_write || !range_is_partial_load(address, access.size))
		check(frame, address, access.size, access.is_write);
}

/* From the first selected element to the last. A predicate has a bit for each byte of a vector. */
static void check_predicated(const struct gate_frame *frame, struct access access)
{
	size_t length = gate_vector_length();
	const uint8_t *predicate =
		frame->vectors + VECTOR_REGISTERS * length + access.predicate * length / 8;
	size_t count = length / access.element_size;
	size_t first = count;
	size_t end = 0;

	for (size_t i = 0, bit = 0; i < count; i++, bit += access.element_size) {
		if (predicate[bit / 8] >> bit % 8 & 1) {
			first = end ? first : i;
			end = i + 1;
		}
	}
	if (end)
		check(frame,
		      address_of(frame, access) +
		              ((size_t)access.offset * count + first) * access.size,
		      (end - first) * access.size, access.is_write);
}

static void check_bulk(const struct gate_frame *frame, struct access access)
{
	size_t size = gate_frame_register(frame, access.count);

	if (access.kind == ACCESS_COPY)
		check(frame, gate_frame_register(frame, access.index), size, false);
	check(frame, gate_frame_register(frame, access.base), size, true);
}

void operand_check(const struct gate_frame *frame, struct access access)
{
	if (access.kind == ACCESS_PLAIN)
		check_plain(frame, access);
	else if (access.kind != ACCESS_PREDICATED)
		check_bulk(frame, access);
	else if (gate_keeps_sve) /* else the instruction is about to fault */
		check_predicated(frame, access);
}
