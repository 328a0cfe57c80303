/* Finds or makes the copy of the code at an address. Any thread may call these, from the gate too.
 */
#pragma once

#include "guest/access/code_cache.h"
#include "guest/access/coverage.h"

struct destination {
	/* Where to go on with the program's registers: the copy, or else the original. */
	const uint8_t *code;
	const uint8_t *entry; /* where a branch of the kind at hand goes from now on; or NULL */
};

/* Whether the program is to run from copies. */
extern _Atomic bool translator_is_on;

/* False, with the loss noted, if it cannot. */
bool translator_start(struct session *session);
/* For good. Each thread goes back to the original code at its next branch out of a fragment. */
void translator_stop(enum coverage_loss loss);

/* As a destination's code. */
const uint8_t *translator_resume(uintptr_t pc);
/* Also puts it into the lookup table. */
struct destination translator_look_up(uintptr_t pc, enum entry_kind kind);
/* Also links the exit to it. */
struct destination translator_follow(const struct fragment_exit *exit);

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
