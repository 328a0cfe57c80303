/*
 * Walks only as far as it must. The last stack is kept with a proof: the stack slots that the
 * walk read, and their values. Once a frame coincides with one of the last stack, checking the
 * rest of the proof replaces the rest of the walk: independent loads, and no look-ups.
 */
#include "guest/unwind/unwind.h"

#include "guest/unwind/readable.h"
#include "guest/unwind/registers.h"
#include "shared/system/kernel.h"

#include <string.h>

enum {
	MAX_CHECKS_PER_FRAME = 3,
	/* Room on both sides of the limit keeps a deep recursion's full walks far apart. */
	MAX_WALKED = UNWIND_MAX_DEPTH * 5 / 4,
	MAX_LEVELS = UNWIND_MAX_DEPTH * 3 / 2,
	/* A stack goes into the memo each time it has been walked this often. */
	WALKS_PER_MEMO = 32,
	CALLERS_PREFETCHED = 6,
	MAX_PUSHED_REGISTERS = 6,
	LARGEST_GENERATED_FRAME = 64 << 10
};

/* A frame that has just been walked, and where its caller's registers were found. */
struct walked_frame {
	struct call_site site;
	const uintptr_t *pc_slot, *fp_slot, *sp_slot; /* NULL where nothing was read */
	uint32_t frame;
	bool uses_fp;
};

/* A frame of the last stack. Level 0 stands above the outermost. */
struct level {
	uintptr_t sp, pc, fp;
	uint64_t hash;
	uint32_t frame;
	uint16_t check_count; /* the checks that prove all its callers */
	bool needs_fp;        /* they depend on the value of fp here */
};

struct unwinder {
	struct memo memo; /* first, for unwind_stack() */
	struct stack_table stacks;
	struct range readable;
	uintptr_t link; /* of the interrupted instruction that the walk has come to, or 0 */
	uint32_t depth;
	bool is_partial; /* the levels do not reach the outermost frame */
	struct level levels[MAX_LEVELS + 1];
	struct check checks[MAX_CHECKS_PER_FRAME * MAX_LEVELS];
	struct walked_frame walked_frames[MAX_WALKED];
};

struct unwinder *unwinder_create(void)
{
	struct unwinder *unwinder = pages_keep(sizeof *unwinder);

	if (!unwinder || !rules_start() || !stack_table_init(&unwinder->stacks))
		return NULL;
	unwinder->levels[0] = (struct level){ .sp = UINTPTR_MAX, .hash = 0x243F6A8885A308D3U };
	return unwinder;
}

void unwinder_reset(struct unwinder *unwinder)
{
	unwinder->depth = 0;
	unwinder->readable = (struct range){ 0 };
	unwinder->memo.generation = rule_generation;
	memo_clear(&unwinder->memo);
}

/*
 * Tries the checks from `count` down to `first`: innermost first, so that no stack slot is read
 * that a walk would not read. Gives how many are left when one fails, or 0 if all pass.
 */
static ALWAYS_INLINE size_t failing_checks(const struct check *checks, size_t first, size_t count)
{
	while (count > first && *checks[count - 1].slot == checks[count - 1].value)
		count--;
	return count > first ? count : 0;
}

static bool find_saved_registers(struct unwinder *unwinder, const struct frame_rule *rule,
                                 struct walked_frame *walked)
{
	if (rule->kind == RULE_SIGNAL) {
		const ucontext_t *context = cpu_signal_context_at(walked->site.sp);

		cpu_signal_slots(context, &walked->pc_slot, &walked->sp_slot, &walked->fp_slot);
		if (!is_readable(&unwinder->readable, (uintptr_t)walked->pc_slot))
			return false;
		unwinder->link = cpu_interrupted_link(context);
		return true;
	}
	walked->fp_slot = (const uintptr_t *)walked->site.fp;
	walked->sp_slot = (const uintptr_t *)(walked->site.fp + (uintptr_t)rule->cfa_offset);
	if (rule->kind != RULE_REALIGNED ||
	    !is_readable(&unwinder->readable, (uintptr_t)walked->fp_slot) ||
	    !is_readable(&unwinder->readable, (uintptr_t)walked->sp_slot))
		return false;
	walked->pc_slot = (const uintptr_t *)(*walked->sp_slot + (uintptr_t)RETURN_SLOT);
	return is_readable(&unwinder->readable, (uintptr_t)walked->pc_slot);
}

static ALWAYS_INLINE bool step_to_cfa(struct unwinder *unwinder, const struct frame_rule *rule,
                                      struct walked_frame *walked, struct call_site *site)
{
	uintptr_t cfa = (walked->uses_fp ? site->fp : site->sp) + (uintptr_t)rule->cfa_offset;
	uintptr_t pc_slot = cfa + (uintptr_t)rule->return_offset;
	const uintptr_t *fp_slot = (const uintptr_t *)(pc_slot + (uintptr_t)rule->fp_offset);

	walked->pc_slot = (const uintptr_t *)pc_slot;
	walked->fp_slot = rule->fp_offset ? fp_slot : NULL;
	walked->sp_slot = NULL;
	if (unlikely(cfa <= site->sp || (uintptr_t)fp_slot < site->sp - RED_ZONE ||
	             !is_readable(&unwinder->readable, (uintptr_t)walked->pc_slot)))
		return false;
	site->fp = *(rule->fp_offset ? fp_slot : &walked->site.fp);
	site->pc = cpu_return_address(*walked->pc_slot);
	site->sp = cfa;
	return site->pc >= SMALLEST_PAGE_BYTES;
}

static bool is_return_address(uintptr_t pc)
{
	return rule_is_known(pc) ||
	       (kernel_page_is_readable(ROUND_DOWN(pc - LONGEST_CALL, PAGE_BYTES)) &&
	        kernel_page_is_readable(ROUND_DOWN(pc - 1, PAGE_BYTES)) &&
	        cpu_follows_call((const uint8_t *)pc));
}

/* No stack slot proves a register's value, so this frame gets a check that always fails. */
static bool step_by_register(struct unwinder *unwinder, const struct frame_rule *rule,
                             struct walked_frame *walked, struct call_site *site)
{
	static const uintptr_t no_stack_pointer = 0;

	walked->pc_slot = walked->sp_slot = &no_stack_pointer;
	walked->fp_slot = NULL;
	if (rule->kind == RULE_LINK) {
		site->pc = cpu_return_address(unwinder->link);
		site->sp += (uintptr_t)rule->cfa_offset;
		unwinder->link = 0;
		return site->sp >= walked->site.sp && site->pc >= SMALLEST_PAGE_BYTES;
	}
	return unwind_step_with_registers(site, &unwinder->readable) &&
	       site->sp > walked->site.sp && site->pc >= SMALLEST_PAGE_BYTES;
}

/* `caller` comes as a copy of the site, so that the common path can keep its own in registers. */
static NOINLINE bool step_over_rare(struct unwinder *unwinder, const struct frame_rule *rule,
                                    struct walked_frame *walked, struct call_site *caller)
{
	walked->uses_fp = rule->kind == RULE_REALIGNED || rule->kind == RULE_GENERATED;
	switch (rule->kind) {
	case RULE_GENERATED:
		return caller->fp - caller->sp < LARGEST_GENERATED_FRAME &&
		       is_readable(&unwinder->readable, caller->fp) &&
		       step_to_cfa(unwinder, rule, walked, caller) && is_return_address(caller->pc);
	case RULE_LINK:
	case RULE_REGISTER:
		return step_by_register(unwinder, rule, walked, caller);
	default:
		if (!find_saved_registers(unwinder, rule, walked))
			return false;
		*caller = (struct call_site){ *walked->pc_slot + (rule->kind == RULE_SIGNAL),
			                      *walked->sp_slot, *walked->fp_slot };
		return caller->pc >= SMALLEST_PAGE_BYTES;
	}
}

/* Fills the step, and moves the site to its caller. False at the outermost frame. */
static ALWAYS_INLINE bool step_over(struct unwinder *unwinder, const struct frame_rule *rule,
                                    struct walked_frame *walked, struct call_site *site)
{
	walked->site.pc = site->pc;
	walked->site.sp = site->sp;
	walked->site.fp = site->fp;
	walked->frame = rule->frame;
	walked->uses_fp = rule->kind == RULE_FP;
	if (likely(rule->kind <= RULE_FP))
		return step_to_cfa(unwinder, rule, walked, site);
	struct call_site caller = *site;
	bool has_caller = step_over_rare(unwinder, rule, walked, &caller);

	*site = caller;
	return has_caller;
}

/*
 * Appends the walked frames, outermost first, to the levels up to `depth`, and extends the proof.
 */
static ALWAYS_INLINE struct level *descend(struct unwinder *unwinder, size_t depth, size_t count)
{
	struct level *level = &unwinder->levels[depth];
	struct check *check = unwinder->checks + level->check_count;
	uint64_t hash = level->hash;
	bool needs_fp = level->needs_fp;

	for (const struct walked_frame *walked = unwinder->walked_frames + count;
	     walked-- > unwinder->walked_frames; level++) {
		if (likely(level != unwinder->levels)) {
			*check = (struct check){ walked->fp_slot, level->fp };
			check += needs_fp & (walked->fp_slot != NULL);
			*check++ = (struct check){ walked->pc_slot, *walked->pc_slot };
			if (unlikely(walked->sp_slot))
				*check++ = (struct check){ walked->sp_slot, level->sp };
		}
		needs_fp = walked->uses_fp | (needs_fp & !walked->fp_slot);
		hash = stack_hash(hash, walked->frame);
		level[1] = (struct level){ walked->site.sp, walked->site.pc,
			                   walked->site.fp, hash,
			                   walked->frame,   (uint16_t)(check - unwinder->checks),
			                   needs_fp };
	}
	unwinder->depth = (uint32_t)(depth + count);
	return level;
}

static NOINLINE struct stack_entry *add_stack(struct unwinder *unwinder, const struct level *last)
{
	const struct level *level = last;
	struct stack_entry *entry = NULL;
	uint32_t caller = 0;

	/* Each look-up below is likely to miss the cache; this way they wait together. */
	for (size_t i = 1; i <= CALLERS_PREFETCHED && i < unwinder->depth; i++)
		__builtin_prefetch(
			&unwinder->stacks.entries[(last - i)->hash & unwinder->stacks.mask]);
	while (!caller && --level > unwinder->levels)
		caller = stack_table_probe(&unwinder->stacks, level->hash)->known.stack;
	while (level++ < last) {
		entry = level->frame
		                ? stack_table_add(&unwinder->stacks, level->hash,
		                                  (struct unwind_stack){ level->frame, caller })
		                : NULL;
		if (!entry)
			break;
		caller = entry->known.stack;
	}
	return entry;
}

/* The stack of the innermost frames alone, or 0 without memory. */
static uint32_t find_or_add_cut(struct unwinder *unwinder, const struct level *last)
{
	const struct level *first = last - UNWIND_CUT_DEPTH + 1;
	uint64_t hash = unwinder->levels[0].hash;

	for (const struct level *level = first; level <= last; level++)
		hash = stack_hash(hash, level->frame);
	uint32_t stack = stack_table_probe(&unwinder->stacks, hash)->known.stack;

	if (stack)
		return stack;
	hash = unwinder->levels[0].hash;
	for (const struct level *level = first; level <= last; level++) {
		hash = stack_hash(hash, level->frame);
		const struct stack_entry *entry = stack_table_probe(&unwinder->stacks, hash);

		if (!entry->known.stack && level->frame)
			entry = stack_table_add(&unwinder->stacks, hash,
			                        (struct unwind_stack){ level->frame, stack });
		if (!entry)
			return 0;
		stack = entry->known.stack;
	}
	return stack;
}

/* The cut stack is also filed under the hash of all levels, which costs nothing to compute. */
static NOINLINE struct unwound identify_cut(struct unwinder *unwinder, const struct level *last)
{
	uint32_t stack = stack_table_probe(&unwinder->stacks, last->hash)->known.stack;

	if (!stack && (stack = find_or_add_cut(unwinder, last)))
		stack_table_file(&unwinder->stacks, last->hash, stack);
	return (struct unwound){ stack, UNWIND_SEEN_OFTEN };
}

static ALWAYS_INLINE struct unwound identify(struct unwinder *unwinder, const struct level *level,
                                             struct memo_entry *memo_slot)
{
	if (unlikely(unwinder->depth > UNWIND_MAX_DEPTH))
		return identify_cut(unwinder, level);
	struct stack_entry *entry = stack_table_probe(&unwinder->stacks, level->hash);

	if (unlikely(!entry->known.stack) && !(entry = add_stack(unwinder, level)))
		return (struct unwound){ 0, UNWIND_SEEN_OFTEN };
	if (unlikely(++entry->known.seen % WALKS_PER_MEMO == 0)) {
		struct memo_entry memo_entry = { level->pc, level->sp, level->fp,
			                         entry->known.stack, .needs_fp = level->needs_fp };

		entry->known.seen = WALKS_PER_MEMO;
		memo_add(&unwinder->memo, memo_slot, memo_entry, unwinder->checks,
		         level->check_count);
	}
	return entry->known;
}

struct unwound unwind_by_walking(struct unwinder *unwinder, uintptr_t pc, uintptr_t sp,
                                 uintptr_t fp, struct memo_entry *memo_slot)
{
	const struct rule_table *rules = atomic_load_explicit(&rule_table, memory_order_acquire);
	struct call_site site = { pc, sp, fp };
	size_t count = 0;

	if (unlikely(unwinder->memo.generation != rule_generation))
		unwinder_reset(unwinder);
	const struct level *old = &unwinder->levels[unwinder->depth];

	do {
		while (old->sp < site.sp)
			old--;
		if (old->sp == site.sp && old->pc == site.pc &&
		    (!old->needs_fp || old->fp == site.fp)) {
			size_t depth = (size_t)(old - unwinder->levels);
			/* The callers that are cut off anyway need no proof. */
			size_t first = unlikely(depth > UNWIND_MAX_DEPTH)
			                       ? (old - UNWIND_CUT_DEPTH)->check_count
			                       : 0;
			size_t failing = failing_checks(unwinder->checks, first, old->check_count);

			if (likely(!failing && depth + count <= MAX_LEVELS &&
			           (!unwinder->is_partial || depth + count > UNWIND_MAX_DEPTH)))
				return identify(unwinder, descend(unwinder, depth, count),
				                memo_slot);
			while (old > unwinder->levels && old->check_count >= failing)
				old--;
		}
	} while (step_over(unwinder, rule_for(rules, site.pc), &unwinder->walked_frames[count++],
	                   &site) &&
	         count < MAX_WALKED);
	unwinder->is_partial = count == MAX_WALKED;
	return identify(unwinder, descend(unwinder, 0, count), memo_slot);
}

static bool is_plausible_caller(struct call_site site)
{
	struct call_site outer[OUTER_FRAMES];

	return site.pc >= SMALLEST_PAGE_BYTES && is_return_address(site.pc) &&
	       unwind_to_outermost(site, 0, outer);
}

/*
 * Hand-written assembly often has no tables. It mostly calls nothing, so its return address is in
 * the link register, or above the few registers that it has pushed.
 */
static bool guess_caller(struct unwinder *unwinder, struct call_site *site, uintptr_t link)
{
	struct call_site caller = { cpu_return_address(link), site->sp, site->fp };

	for (int pushed = 0; !is_plausible_caller(caller); pushed++) {
		if (pushed > MAX_PUSHED_REGISTERS || !is_readable(&unwinder->readable, caller.sp))
			return false;
		caller.pc = cpu_return_address(*(const uintptr_t *)caller.sp);
		caller.sp += sizeof caller.pc;
	}
	*site = caller;
	return true;
}

struct unwound unwind_instruction(struct unwinder *unwinder, struct call_site site, uintptr_t link)
{
	const struct frame_rule *rule = rule_for(rule_table, site.pc);
	bool has_guessed = rule->kind == RULE_NO_TABLES && guess_caller(unwinder, &site, link);

	unwinder->link = has_guessed ? 0 : link;
	struct unwound unwound = unwind_stack(unwinder, site.pc, site.sp, site.fp);

	if (has_guessed)
		unwound.stack = unwind_push(unwinder, rule->frame, unwound.stack);
	return unwound;
}

uint32_t unwind_push(struct unwinder *unwinder, uint32_t label_frame, uint32_t stack)
{
	uint64_t hash = stack_hash(stack_hash(UNWIND_LABEL, stack), label_frame);
	const struct stack_entry *entry = stack_table_probe(&unwinder->stacks, hash);

	if (!entry->known.stack)
		entry = stack_table_add(&unwinder->stacks, hash,
		                        (struct unwind_stack){ label_frame, stack });
	return entry ? entry->known.stack : stack;
}
