/* The slow walk, which recovers every callee-saved register. */
#include "unwind/readable.h"
#include "unwind/rules.h"

#include <string.h>

enum {
	MAX_FRAMES = 32
};

static bool step(const struct cfi_state *state, uintptr_t registers[REGISTER_COUNT],
                 struct range *readable)
{
	if (state->cfa_register == REGISTER_COUNT || state->cfa_is_loaded)
		return false;
	uintptr_t cfa = registers[state->cfa_register] + (uintptr_t)state->cfa_offset;

	for (int number = 0; number < REGISTER_COUNT; number++) {
		uintptr_t slot = cfa + (uintptr_t)state->offsets[number];

		if (state->places[number] == PLACE_UNCHANGED)
			continue;
		if (state->places[number] != PLACE_AT_CFA || !is_readable(readable, slot))
			return false;
		registers[number] = *(const uintptr_t *)slot;
	}
	registers[REGISTER_SP] = cfa;
	return true;
}

bool unwind_to_caller_of(uintptr_t function, uintptr_t registers[REGISTER_COUNT])
{
	uintptr_t current[REGISTER_COUNT];
	struct range readable = { 0 };
	struct cfi_row row;

	memcpy(current, registers, sizeof current);
	for (int frame = 0; frame < MAX_FRAMES; frame++) {
		if (!rules_find_row(current[REGISTER_PC] - 1, &row) ||
		    !step(&row.state, current, &readable))
			return false;
		if (row.function == function) {
			memcpy(registers, current, sizeof current);
			return true;
		}
	}
	return false;
}
