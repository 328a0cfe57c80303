/* The input is .eh_frame_hdr and then .eh_frame. No look-up may stray from it, or give nonsense. */
#include "guest/unwind/cfi.h"

#include <stdlib.h>
#include <string.h>

enum {
	INDEX_HEADER_BYTES = 12,
	INDEX_ENTRY_BYTES = 8,
	TRIED_ENTRIES = 32
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_same_state(const struct cfi_state *one, const struct cfi_state *other)
{
	return one->cfa_offset == other->cfa_offset && one->cfa_register == other->cfa_register &&
	       memcmp(one->locations, other->locations, sizeof one->locations) == 0 &&
	       memcmp(one->offsets, other->offsets, sizeof one->offsets) == 0;
}

/* The first time it may go on from the last look-up, and the second time it cannot. */
static void look_up(struct cfi_tables *tables, uintptr_t pc)
{
	struct cfi_row row;
	struct cfi_row afresh;
	bool is_found = cfi_find(tables, pc, &row);

	tables->generation++;
	if (is_found != cfi_find(tables, pc, &afresh))
		abort();
	if (!is_found)
		return;
	if (!is_same_state(&row.state, &afresh.state) || row.state.cfa_register > REGISTER_COUNT)
		abort();
	for (int number = 0; number < REGISTER_COUNT; number++)
		if (row.state.locations[number] > LOCATION_UNSUPPORTED)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct cfi_tables tables;

	tables = (struct cfi_tables){ data, data, data + size, tables.generation + 1 };
	look_up(&tables, (uintptr_t)data);
	for (size_t i = 0; i < TRIED_ENTRIES; i++) {
		size_t at = INDEX_HEADER_BYTES + i * INDEX_ENTRY_BYTES;
		int32_t function;

		if (at + sizeof function > size)
			break;
		memcpy(&function, data + at, sizeof function);
		for (uintptr_t offset = 0; offset < 1 << 16; offset = offset * 8 + 1)
			look_up(&tables, (uintptr_t)data + (uintptr_t)function + offset);
	}
	return 0;
}
