/* The direct branches between fragments. All of these need the translator's lock. */
#pragma once

#include "guest/access/x86_64/emitter.h"

/*
 * Where a branch of that kind may go, given the copy of `pc`. Makes a landing, if need be. NULL
 * without memory.
 */
const uint8_t *links_make_entry(uintptr_t pc, enum entry_kind kind, const uint8_t *code);

/* Sends the stub's branch straight to the entry from now on. */
void links_connect(const struct stub *stub, const uint8_t *entry);

/* Forgets the copies of the code in the range. A thread that is in one leaves at its next exit. */
void links_invalidate(struct range range);
/* Sends all branches to the code in the range back to their stubs. */
void links_disconnect(struct range range);
