/*
 * The tests that go before a load or a store. Guards hold 0xFD and freed bytes 0xDD, so an access
 * can be stray only if it meets one of those values, and only then is the heap asked.
 *
 *     cmp byte [the access's last byte], 0xDD
 *     jae stub            ; exactly 0xDD or 0xFD? then into the gate
 *     the instruction
 *
 * Nineteen tests in twenty never take that branch, so their rare half is made when they first do.
 */
#pragma once

#include "guest/access/x86_64/emitter.h"
#include "guest/access/x86_64/source.h"

/* Follows a position in STATE_TEST. Where flags are live, a longer form keeps them. */
void emit_tests(struct emitter *emitter, const struct source *source, size_t index);

struct new_test {
	const struct stub *stub;
	struct access access; /* its size stays 0 if the original may have changed */
};

/* Gives a struct new_test its access, and the test its rare half. Needs the translator's lock. */
void tests_complete(void *new_test);
