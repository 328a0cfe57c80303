/* Finds or makes the copy of the code at an address. Any thread may call these, from the gate too.
 */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/coverage.h"

struct stub;

/* Whether the program is to run from copies. */
extern _Atomic bool translator_is_on;

/* False, with the loss noted, if it cannot. */
bool translator_start(struct session *session);
/* For good. Each thread goes back to the original code at its next branch out of a fragment. */
void translator_stop(enum coverage_loss loss);

/* These give where to go on at `pc` with the program's registers: its copy, or else `pc` itself. */
const uint8_t *translator_resume(uintptr_t pc);
/* Also puts it into the lookup table. */
const uint8_t *translator_look_up(uintptr_t pc, enum entry_kind kind);
/* Also links the stub's branch to it. */
const uint8_t *translator_follow(const struct stub *stub);

enum code_change {
	CODE_UNMAPPED,
	CODE_PROTECTED,
	CODE_REPLACED /* or open to writes that we cannot see */
};

/* Before a system call that may change code. `protection` matters for CODE_PROTECTED. */
void translator_note_change(enum code_change change, struct range range, int protection);
/* Before the program confines itself: from now on, no new mappings and no look at /proc. */
void translator_confine(void);
void translator_note_stray_write(uintptr_t pc, uintptr_t address, size_t size);
