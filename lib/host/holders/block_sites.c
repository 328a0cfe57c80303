#include "host/holders/block_sites.h"

#include "host/stacks/call_site.h"
#include "host/util/hash.h"

struct site_guess {
	uint64_t key; /* 0 until it is needed */
	enum site_rank rank;
};

struct stack_site {
	const struct site_guess *guess; /* NULL until it is needed */
	uint32_t first_stack;           /* likewise 0 */
};

struct grouping {
	struct trace_writer *writer;
	const place_array *frames;
	const char *working_folder;
	struct stack_pool pool;
	struct site_guess *by_frame;
	struct stack_site *by_stack;
	struct id_map first_stacks; /* by key */
};

static struct site_guess guess_of(struct grouping *grouping, const struct code_place *place,
                                  const struct symbol_location *location)
{
	struct frame frame = { .function = location->function,
		               .symbol = location->symbol,
		               .file = location->file_name,
		               .path = location->file_path,
		               .line = location->line,
		               .module = place->module,
		               .address = place->address };

	frame.is_in_working_folder = frame_is_in_working_folder(&frame, grouping->working_folder);
	const struct frame *kept = pool_frame(&grouping->pool, &frame);

	return (struct site_guess){ call_site_key(kept), call_site_rank(kept) };
}

/* The best of the functions that are inlined at the frame. */
static const struct site_guess *guess_at(struct grouping *grouping, uint32_t frame)
{
	if (frame >= grouping->frames->count)
		frame = 0;
	const struct code_place *place = &grouping->frames->items[frame];
	struct site_guess *best = &grouping->by_frame[frame];
	struct symbol_location found[TRACE_MAX_INLINE_DEPTH];

	if (best->key)
		return best;
	size_t count = place->file ? symbol_file_locate(place->file, place->address, found,
	                                                TRACE_MAX_INLINE_DEPTH)
	                           : 0;

	*best = place->is_source_line
	                ? (struct site_guess){ hash_number(0, frame), RANK_OWN }
	                : guess_of(grouping, place, count ? found : &(struct symbol_location){ 0 });
	for (size_t i = 1; i < count && best->rank != RANK_OWN; i++) {
		struct site_guess outer = guess_of(grouping, place, &found[i]);

		if (outer.rank > best->rank)
			*best = outer;
	}
	return best;
}

/* Recurses no deeper than TRACE_MAX_STACK_DEPTH. */
static const struct site_guess *site_of(struct grouping *grouping, uint32_t id)
{
	const struct site_guess **known = &grouping->by_stack[id].guess;

	if (*known)
		return *known;
	struct trace_stack stack = trace_added_stack(grouping->writer, id);
	const struct site_guess *inner = guess_at(grouping, stack.frame);
	const struct site_guess *outer =
		stack.caller && inner->rank != RANK_OWN ? site_of(grouping, stack.caller) : inner;

	return *known = outer->rank > inner->rank ? outer : inner;
}

static uint32_t first_with_site_of(struct grouping *grouping, uint32_t id)
{
	uint64_t *first = id_map_slot(&grouping->first_stacks, site_of(grouping, id)->key);

	if (!*first)
		*first = id;
	return (uint32_t)*first;
}

void blocks_group_by_site(struct block_graph *graph, struct trace_writer *writer,
                          const place_array *frames, const char *working_folder)
{
	struct grouping grouping = { writer, frames, working_folder, .pool = { 0 } };
	struct graph_block *end = graph->blocks.items + graph->blocks.count;
	uint32_t last_stack = 0;

	for (const struct graph_block *block = graph->blocks.items; block < end; block++)
		last_stack = block->stack > last_stack ? block->stack : last_stack;
	grouping.by_frame = xcalloc(frames->count, sizeof *grouping.by_frame);
	grouping.by_stack = xcalloc((size_t)last_stack + 1, sizeof *grouping.by_stack);
	for (struct graph_block *block = graph->blocks.items; block < end; block++) {
		uint32_t *first = &grouping.by_stack[block->stack].first_stack;

		if (!*first && block->stack)
			*first = first_with_site_of(&grouping, block->stack);
		block->stack = *first;
	}
	free(grouping.by_frame);
	free(grouping.by_stack);
	id_map_free(&grouping.first_stacks);
	pool_free(&grouping.pool);
}
