#include "analysis/call_site.h"

#include "base/compiler.h"
#include "base/text.h"

#include <fnmatch.h>

/* A stack's site is its innermost frame of the highest rank. */
enum rank {
	RANK_RUNTIME,
	RANK_WRAPPER,
	RANK_LIBRARY,
	RANK_OWN_WRAPPER,
	RANK_OWN
};

/* The best of the functions that are inlined at one address. */
struct site_choice {
	const struct frame *frame; /* NULL until it is needed */
	enum rank rank;
	bool is_allocator; /* the innermost of them */
};

void call_sites_init(struct call_sites *sites, struct trace_stacks *stacks)
{
	*sites = (struct call_sites){
		.stacks = stacks,
		.by_frame = xcalloc(stacks->catalog->frames.count, sizeof *sites->by_frame),
		.by_stack = xcalloc(stacks->catalog->stacks.count, sizeof *sites->by_stack),
	};
}

void call_sites_free(struct call_sites *sites)
{
	free(sites->by_frame);
	free(sites->by_stack);
	array_free(&sites->missing);
}

/* Without debug information, the standard containers look like the program's own code. */
static bool is_standard_template(const struct frame *frame)
{
	static const char *const manglings[] = { "_ZSt",  "_ZNSt", "_ZNKSt",
		                                 "_ZNSa", "_ZNSs", "_ZN9__gnu_cxx" };

	for (size_t i = 0; frame->symbol && i < COUNT_OF(manglings); i++)
		if (starts_with(frame->symbol, manglings[i]))
			return true;
	return starts_with(frame->function, "std::") || starts_with(frame->function, "__gnu_cxx::");
}

/* The user's av_malloc only passes a request on, but node_alloc is a place to look at. */
static bool is_own_allocator(const struct frame *frame, const char *name)
{
	static const char pattern[] = "*([a-z0-9])?(_)@([mc]alloc|realloc|mem_alloc|str?(n)dup)";

	if (strcmp(name, "allocate") == 0)
		return strcasestr(frame->function, "alloc") != strstr(frame->function, name);
	return fnmatch(pattern, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static bool is_allocator(const struct frame *frame)
{
	const char *function = frame->function;

	/* Most names fail this, and need no parsing. */
	if (!strstr(function, "lloc") && !strstr(function, "dup") && !strstr(function, " new"))
		return false;
	size_t length;
	const char *start = frame_short_name(frame, &length);
	char *name = xstrndup(start, length);
	bool allocates =
		frame->is_own ? is_own_allocator(frame, name) : strcasestr(name, "alloc") != NULL;

	free(name);
	return allocates || frame_is_wrapper(frame);
}

static struct site_choice judge_frame(const struct frame *frame)
{
	struct site_choice choice = { frame, RANK_RUNTIME, frame->function && is_allocator(frame) };
	bool wraps = choice.is_allocator || (frame->function && is_standard_template(frame));

	if (frame->is_own)
		choice.rank = wraps ? RANK_OWN_WRAPPER : RANK_OWN;
	else if (!frame_is_c_runtime(frame) &&
	         !(frame->function && strcmp(frame->function, "_start") == 0))
		choice.rank = wraps ? RANK_WRAPPER : RANK_LIBRARY;
	return choice;
}

static const struct site_choice *choice_at(struct call_sites *sites, uint32_t frame_id)
{
	struct site_choice *best = &sites->by_frame[frame_id];

	if (best->frame)
		return best;
	*best = judge_frame(trace_stacks_frame(sites->stacks, frame_id, 0));
	for (uint32_t i = 1; i < trace_stacks_depth(sites->stacks, frame_id); i++) {
		struct site_choice outer =
			judge_frame(trace_stacks_frame(sites->stacks, frame_id, i));

		if (outer.rank > best->rank)
			*best = (struct site_choice){ outer.frame, outer.rank, best->is_allocator };
	}
	return best;
}

/* Once its caller's site is known. */
static uint32_t choose(struct call_sites *sites, const struct trace_stack *stack)
{
	const struct site_choice *inner = choice_at(sites, stack->frame);
	uint32_t outer = sites->by_stack[stack->caller];

	if (!stack->caller)
		return stack->frame;
	uint32_t caller = sites->stacks->catalog->stacks.items[stack->caller].frame;
	/* In a stripped library, what sqlite3Malloc calls is a part of it. */
	bool is_helper = !inner->frame->function && sites->by_frame[caller].is_allocator;

	return is_helper || sites->by_frame[outer].rank > inner->rank ? outer : stack->frame;
}

const struct frame *call_site_of(struct call_sites *sites, uint32_t stack)
{
	const struct trace_stack *nodes = sites->stacks->catalog->stacks.items;

	for (uint32_t at = stack; at && !sites->by_stack[at]; at = nodes[at].caller)
		array_push(&sites->missing, at);
	while (sites->missing.count) {
		uint32_t at = sites->missing.items[--sites->missing.count];

		sites->by_stack[at] = choose(sites, &nodes[at]);
	}
	return stack ? sites->by_frame[sites->by_stack[stack]].frame : NULL;
}
