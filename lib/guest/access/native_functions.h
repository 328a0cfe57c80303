/*
 * Functions that are not copied: copied code calls a native one in their place. The heap calls
 * are among them for speed, and libc's string functions because they read past the end on purpose.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct native_function {
	uintptr_t pc;
	const void *replacement;
	bool stays_native; /* it returns to the original code, not to the copy */
};

/* From one thread, before the function has been copied. The first for an address counts. */
void native_functions_add(struct native_function function);
/* The first one at or above `pc`. Its `pc` is UINTPTR_MAX if there is none. */
struct native_function native_functions_next(uintptr_t pc);
