#include "host/stacks/call_site.h"

#include "host/stacks/site.h"
#include "host/util/hash.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"

#include <fnmatch.h>

/* The best of the functions that are inlined at one address. */
struct site_choice {
	const struct frame *frame; /* NULL until it is needed */
	enum site_rank rank;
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

	/* Most names fail this, and need no matching against patterns. */
	if (!strstr(function, "lloc") && !strstr(function, "dup") && !strstr(function, " new"))
		return frame_is_wrapper(frame);
	size_t length;
	const char *start = frame_short_name(frame, &length);
	char *name = xstrndup(start, length);
	bool allocates =
		frame->is_own ? is_own_allocator(frame, name) : strcasestr(name, "alloc") != NULL;

	free(name);
	return allocates || frame_is_wrapper(frame);
}

enum site_rank call_site_rank(const struct frame *frame)
{
	bool wraps = frame->function && (is_standard_template(frame) || is_allocator(frame));

	if (frame->is_own)
		return wraps ? RANK_OWN_WRAPPER : RANK_OWN;
	if (frame_is_c_runtime(frame) ||
	    (frame->function && strcmp(frame->function, "_start") == 0))
		return RANK_RUNTIME;
	if (!frame->function)
		return RANK_NAMELESS;
	return wraps ? RANK_WRAPPER : RANK_LIBRARY;
}

static const struct site_choice *choice_at(struct call_sites *sites, uint32_t frame_id)
{
	struct site_choice *best = &sites->by_frame[frame_id];

	if (best->frame)
		return best;
	for (uint32_t i = 0; i < trace_stacks_depth(sites->stacks, frame_id); i++) {
		const struct frame *frame = trace_stacks_frame(sites->stacks, frame_id, i);
		enum site_rank rank = call_site_rank(frame);

		if (!i || rank > best->rank)
			*best = (struct site_choice){ frame, rank };
	}
	return best;
}

const struct frame *call_site_of(struct call_sites *sites, uint32_t stack)
{
	const struct trace_stack *nodes = sites->stacks->catalog->stacks.items;

	for (uint32_t at = stack; at && !sites->by_stack[at]; at = nodes[at].caller)
		array_push(&sites->missing, at);
	while (sites->missing.count) {
		uint32_t at = sites->missing.items[--sites->missing.count];
		uint32_t outer = sites->by_stack[nodes[at].caller];
		bool is_worse =
			choice_at(sites, nodes[at].frame)->rank < sites->by_frame[outer].rank;

		sites->by_stack[at] = is_worse ? outer : nodes[at].frame;
	}
	return stack ? sites->by_frame[sites->by_stack[stack]].frame : NULL;
}

uint64_t call_site_key(const struct frame *site)
{
	if (!site)
		return hash_number(0, 0);
	return site->function && !site->line ? hash_text(0, site->function)
	                                     : hash_number(0, site->identity);
}
