#include "guest/access/overwritten_marks.h"

#include "guest/access/code_cache.h"

#include <string.h>

enum {
	/* Every access to a suspect address takes the slow path, so no more than 1 in 32 are. */
	MAX_SUSPECTS = OVERWRITTEN_FILTER_BYTES / 32,
	/* One long overrun must not use them all up. */
	MAX_SUSPECTS_IN_A_ROW = 128
};

uint8_t *overwritten_filter;

static size_t suspect_count, count_in_a_row;
static uintptr_t last_pc;

bool overwritten_marks_have_room(uintptr_t pc)
{
	return suspect_count < MAX_SUSPECTS &&
	       (pc != last_pc || count_in_a_row < MAX_SUSPECTS_IN_A_ROW);
}

static uint8_t *create_filter(void)
{
	uint8_t *filter = code_cache_map_table(OVERWRITTEN_FILTER_BYTES, true);

	return filter ? memset(filter, 1, OVERWRITTEN_FILTER_BYTES) : NULL;
}

bool overwritten_marks_add(uintptr_t pc, uintptr_t address, size_t size)
{
	bool is_first = !overwritten_filter;

	if (is_first && !(overwritten_filter = create_filter())) {
		suspect_count = MAX_SUSPECTS;
		return false;
	}
	if (pc != last_pc)
		count_in_a_row = 0;
	last_pc = pc;
	for (; size-- && overwritten_marks_have_room(pc); address++) {
		uint8_t *entry = &overwritten_filter[address % OVERWRITTEN_FILTER_BYTES];

		suspect_count += *entry;
		count_in_a_row++;
		*entry = 0;
	}
	return is_first;
}
