/* The slow walk, which recovers every callee-saved register. */
#pragma once

#include "shared/system/cpu.h"
#include "shared/system/pages.h"

/*
 * Rewinds `registers`, from cpu_capture(), to the caller of the running function `function`: its
 * stack pointer and callee-saved registers. False, with nothing changed, if that is not found.
 */
bool unwind_to_caller_of(uintptr_t function, uintptr_t registers[REGISTER_COUNT]);

/* Rewinds them by that many frames. After a failure they mean nothing. */
bool unwind_frames(uintptr_t registers[REGISTER_COUNT], int count);

enum {
	OUTER_FRAMES = 3
};

/*
 * Walks up as far as it can, and gives the last frames, outermost first. True if that one says of
 * itself that it has no caller. `link` is as for unwind_instruction().
 */
bool unwind_to_outermost(struct call_site site, uintptr_t link,
                         struct call_site outer[OUTER_FRAMES]);
/* Moves a site in the calling thread's stack to its caller, by walking up to it from here. */
bool unwind_step_with_registers(struct call_site *site, struct range *readable);
