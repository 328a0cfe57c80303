#include "guest/unwind/registers.h"

#include "guest/unwind/readable.h"
#include "guest/unwind/rules.h"

#include <string.h>

enum {
	MAX_FRAMES = 32,
	MAX_FRAMES_TO_SITE = 256,
	MAX_FRAMES_TO_BASE = 1 << 20
};

static bool load(uintptr_t *value, uintptr_t slot, struct range *readable)
{
	if (!is_readable(readable, slot))
		return false;
	*value = *(const uintptr_t *)slot;
	return true;
}

static bool step_over_signal(uintptr_t registers[REGISTER_COUNT], struct range *readable)
{
	const ucontext_t *context = cpu_signal_context_at(registers[REGISTER_SP]);
	const uintptr_t *pc_slot;
	const uintptr_t *unused;

	cpu_signal_slots(context, &pc_slot, &unused, &unused);
	if (!is_readable(readable, (uintptr_t)context) ||
	    !is_readable(readable, (uintptr_t)pc_slot))
		return false;
	cpu_interrupted_registers(context, registers);
	registers[REGISTER_PC]++;
	return true;
}

static bool step(const struct cfi_row *row, uintptr_t registers[REGISTER_COUNT],
                 struct range *readable)
{
	const struct cfi_state *state = &row->state;

	if (row->is_signal_frame)
		return step_over_signal(registers, readable);
	if (state->cfa_register == REGISTER_COUNT)
		return false;
	uintptr_t cfa = registers[state->cfa_register] + (uintptr_t)state->cfa_offset;
	uintptr_t fp = registers[REGISTER_FP];

	if (state->cfa_is_loaded && !load(&cfa, cfa, readable))
		return false;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		enum cfi_location location = state->locations[number];
		uintptr_t slot =
			(location == LOCATION_AT_FP ? fp : cfa) + (uintptr_t)state->offsets[number];

		if (location != LOCATION_UNCHANGED &&
		    ((location != LOCATION_AT_CFA && location != LOCATION_AT_FP) ||
		     !load(&registers[number], slot, readable)))
			return false;
	}
	uintptr_t pc = cpu_return_address(registers[REGISTER_RETURN]);
	bool has_moved = pc != registers[REGISTER_PC] || cfa != registers[REGISTER_SP];

	registers[REGISTER_PC] = pc;
	registers[REGISTER_SP] = cfa;
	return has_moved;
}

bool unwind_to_outermost(struct call_site site, uintptr_t link,
                         struct call_site outer[OUTER_FRAMES])
{
	uintptr_t current[REGISTER_COUNT] = {
		[REGISTER_RETURN] = link, [REGISTER_SP] = site.sp, [REGISTER_FP] = site.fp
	};
	struct range readable = { 0 };
	struct cfi_row row;

	current[REGISTER_PC] = site.pc;
	memset(outer, 0, OUTER_FRAMES * sizeof *outer);
	for (int frame = 0; frame < MAX_FRAMES_TO_BASE; frame++) {
		memmove(outer + 1, outer, (OUTER_FRAMES - 1) * sizeof *outer);
		*outer = (struct call_site){ current[REGISTER_PC], current[REGISTER_SP],
			                     current[REGISTER_FP] };
		if (!rules_find_row(outer->pc - 1, &row))
			return false;
		if (row.state.locations[REGISTER_RETURN] == LOCATION_UNDEFINED)
			return true;
		if (!step(&row, current, &readable))
			return false;
	}
	return false;
}

bool unwind_to_caller_of(uintptr_t function, uintptr_t registers[REGISTER_COUNT])
{
	uintptr_t current[REGISTER_COUNT];
	struct range readable = { 0 };
	struct cfi_row row;

	memcpy(current, registers, sizeof current);
	for (int frame = 0; frame < MAX_FRAMES; frame++) {
		if (!rules_find_row(current[REGISTER_PC] - 1, &row) ||
		    !step(&row, current, &readable))
			return false;
		if (row.function == function) {
			memcpy(registers, current, sizeof current);
			return true;
		}
	}
	return false;
}

bool unwind_frames(uintptr_t registers[REGISTER_COUNT], int count)
{
	struct range readable = { 0 };
	struct cfi_row row;

	while (count--)
		if (!rules_find_row(registers[REGISTER_PC] - 1, &row) ||
		    !step(&row, registers, &readable))
			return false;
	return true;
}

bool unwind_step_with_registers(struct call_site *site, struct range *readable)
{
	uintptr_t current[REGISTER_COUNT] = { 0 };
	struct cfi_row row;

	cpu_capture(current);
	for (int frame = 0; frame < MAX_FRAMES_TO_SITE; frame++) {
		bool is_site = current[REGISTER_PC] == site->pc && current[REGISTER_SP] == site->sp;

		if (!rules_find_row(current[REGISTER_PC] - 1, &row) ||
		    !step(&row, current, readable))
			return false;
		if (is_site) {
			*site = (struct call_site){ current[REGISTER_PC], current[REGISTER_SP],
				                    current[REGISTER_FP] };
			return true;
		}
	}
	return false;
}
