/* The calling thread's stack, as one number. */
#pragma once

#include "guest/unwind/memo.h"
#include "guest/unwind/rules.h"
#include "guest/unwind/stack_table.h"

#include <stddef.h>

enum {
	UNWIND_MAX_DEPTH = 1024,
	UNWIND_CUT_DEPTH = 256 /* the innermost frames that are kept of a deeper stack */
};

struct unwinder;

enum {
	UNWIND_SEEN_OFTEN = 8
};

/* For one thread at a time, and not re-entrant. NULL without memory. */
struct unwinder *unwinder_create(void);
/* Before another thread takes it over. */
void unwinder_reset(struct unwinder *unwinder);

/* The stack with that frame on top; the same stack without memory. */
uint32_t unwind_push(struct unwinder *unwinder, uint32_t label_frame, uint32_t stack);

struct unwound unwind_by_walking(struct unwinder *unwinder, uintptr_t pc, uintptr_t sp,
                                 uintptr_t fp, struct memo_entry *memo_slot);

/*
 * The stack of an instruction that is no call, such as one that a signal met: `site.pc` is its
 * address plus one. `link` is the link register, where the processor has one.
 */
struct unwound unwind_instruction(struct unwinder *unwinder, struct call_site site, uintptr_t link);

/* The stack above a call. */
static ALWAYS_INLINE struct unwound unwind_stack(struct unwinder *unwinder, uintptr_t pc,
                                                 uintptr_t sp, uintptr_t fp)
{
	struct memo *memo = (struct memo *)unwinder;
	struct memo_entry *memo_slot = memo->entries;
	uint32_t stack = likely(memo->generation ==
	                        atomic_load_explicit(&rule_generation, memory_order_relaxed))
	                         ? memo_find(memo, (struct call_site){ pc, sp, fp }, &memo_slot)
	                         : 0;

	return likely(stack) ? (struct unwound){ stack, UNWIND_SEEN_OFTEN }
	                     : unwind_by_walking(unwinder, pc, sp, fp, memo_slot);
}
