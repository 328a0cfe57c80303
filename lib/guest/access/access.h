/*
 * Checks every load and store of the program. The program runs from copies of its code, made as it
 * goes, with a test before each access. The original code is never changed, and the stack and the
 * signal handlers see only its addresses. heaptrace-internals(7) has the whole design.
 */
#pragma once

#include "guest/access/gate.h"
#include "guest/access/translator.h"

/* The calling thread goes on in the copy of its caller, if accesses are checked. */
void access_enter(void);
/* It goes on in the original. */
void access_leave(void);

/* For the CALL_SITE() of a function that may have been called natively from a copy. */
static ALWAYS_INLINE bool access_is_native_call(struct call_site site)
{
	return site.pc == (uintptr_t)gate_native_return;
}

/* The program's own call, which lies above the frame of gate_call_native(). */
static ALWAYS_INLINE struct call_site access_program_site(struct call_site site)
{
	if (!access_is_native_call(site))
		return site;
	return (struct call_site){ ((const uintptr_t *)site.sp)[1], site.sp + 2 * sizeof(uintptr_t),
		                   site.fp };
}
