/* The unwinder's one hot call, for its caller to inline. */
#pragma once

#include "guest/unwind/memo.h"
#include "guest/unwind/rules.h"

struct unwound unwind_by_walking(struct unwinder *unwinder, uintptr_t pc, uintptr_t sp,
                                 uintptr_t fp, struct memo_entry *memo_slot);

/* The stack above a call. For an interrupted instruction, pass its address plus one. */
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
