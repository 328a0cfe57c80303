/*
 * The tests that go before a load or a store. Guards hold 0xFD and freed bytes 0xDD, so an access
 * can be stray only if it meets one of those values, and only then is the heap asked.
 *
 *     cmp byte [the access's last byte], 0xDD
 *     jae stub            ; exactly 0xDD or 0xFD? then into the gate
 *     the instruction
 */
#pragma once

#include "guest/access/x86_64/emitter.h"

/* Follows a position in STATE_TEST. Where flags are live, a longer form keeps them. */
void emit_tests(struct emitter *emitter, const struct instruction *instruction,
                bool flags_are_live);
