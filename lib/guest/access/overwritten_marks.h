/*
 * A test knows guard bytes and freed bytes by their values, which a stray write destroys. So that
 * later accesses to the same bytes are still seen, their addresses are kept in a filter, which
 * copies look at as well once there is one. A correct program never pays for it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	OVERWRITTEN_FILTER_BYTES = 1 << 16
};

/* NULL until the first stray write. By the low 16 bits of an address: 0 if it is suspect. Below 2
 * GiB. */
extern uint8_t *overwritten_filter;

/*
 * Notes a stray write by the instruction at `pc`. Call with the translator's lock held. True if
 * this has created the filter, so that all copies must be made anew.
 */
bool overwritten_marks_add(uintptr_t pc, uintptr_t address, size_t size);
/* False once the filter is as full as it may get. Needs no lock. */
bool overwritten_marks_have_room(uintptr_t pc);
