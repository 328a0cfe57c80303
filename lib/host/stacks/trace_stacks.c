#include "host/stacks/trace_stacks.h"

#include "host/trace/ownership.h"
#include "shared/base/system_path.h"

void trace_stacks_init(struct trace_stacks *stacks, const struct trace_catalog *catalog,
                       struct stack_pool *pool)
{
	*stacks = (struct trace_stacks){ catalog,
		                         pool,
		                         xcalloc(catalog->stacks.count, sizeof(void *)),
		                         xcalloc(catalog->locations.count, sizeof(void *)),
		                         xcalloc(catalog->frames.count, sizeof(void *)),
		                         catalog_working_folder(catalog) };
}

void trace_stacks_free(struct trace_stacks *stacks)
{
	free(stacks->stacks);
	free(stacks->located);
	free(stacks->bare);
}

bool frame_is_in_working_folder(const struct frame *frame, const char *folder)
{
	if (!frame->module || !path_is_own(frame->module, folder))
		return false;
	if (frame->path && path_is_system_source(frame->path))
		return path_is_system(frame->path) && path_is_own(frame->path, folder);
	return path_is_system(frame->module);
}

static const struct frame *copy_frame(struct trace_stacks *stacks, const struct trace_frame *code,
                                      const struct trace_location *location, bool is_inlined)
{
	const struct trace_source *source = &stacks->catalog->sources.items[location->source];
	struct frame frame = {
		.function = location->function,
		.symbol = location->symbol,
		.file = source->name,
		.path = source->path,
		.module = stacks->catalog->modules.items[code->module].path,
		.debug_problem = stacks->catalog->modules.items[code->module].debug_problem,
		.address = code->address,
		.source_size = source->size,
		.source_crc32 = source->crc32,
		.line = location->line,
		.line_hash = location->line_hash,
		.statement_hash = location->statement_hash,
		.is_inlined = is_inlined,
		.is_clone = location->is_clone,
	};

	frame.is_in_working_folder = frame_is_in_working_folder(&frame, stacks->working_folder);
	return pool_frame(stacks->pool, &frame);
}

const struct frame *trace_stacks_frame(struct trace_stacks *stacks, uint32_t frame_id,
                                       uint32_t depth)
{
	static const struct trace_location nowhere;
	const struct trace_frame *code = &stacks->catalog->frames.items[frame_id];
	uint32_t id = code->first_location + depth;
	const struct frame **kept =
		code->location_count ? &stacks->located[id] : &stacks->bare[frame_id];

	if (!*kept)
		*kept = copy_frame(stacks, code,
		                   code->location_count ? &stacks->catalog->locations.items[id]
		                                        : &nowhere,
		                   depth + 1 < code->location_count);
	return *kept;
}

/*
 * A bare __FILE__ and __LINE__ stand on the call that passed them. They add nothing if that is
 * known to be at the same line, and are its line if it has none.
 */
static const struct stack *push_source_line(struct stack_pool *pool, const struct frame *place,
                                            const struct stack *stack)
{
	/* crtdbg.h's operator new is inlined into the call. */
	if (stack->caller && stack->frame->file &&
	    strcmp(lbasename(stack->frame->file), "crtdbg.h") == 0)
		stack = stack->caller;
	struct frame call = *stack->frame;

	if (call.file && call.line == place->line &&
	    strcmp(lbasename(call.file), lbasename(place->file)) == 0)
		return stack;
	if (call.line || !call.module)
		return pool_stack(pool, place, stack);
	struct frame merged = *place;

	merged.function = call.function;
	merged.symbol = call.symbol;
	merged.module = call.module;
	return pool_stack(pool, pool_frame(pool, &merged), stack->caller);
}

static const struct stack *push_frames(struct trace_stacks *stacks, uint32_t frame_id,
                                       const struct stack *stack)
{
	const struct frame *innermost = trace_stacks_frame(stacks, frame_id, 0);

	if (stack && !innermost->module && !innermost->function && innermost->file)
		return push_source_line(stacks->pool, innermost, stack);
	for (uint32_t i = trace_stacks_depth(stacks, frame_id); i--;)
		stack = pool_stack(stacks->pool, trace_stacks_frame(stacks, frame_id, i), stack);
	return stack;
}

const struct stack *trace_stacks_get(struct trace_stacks *stacks, uint32_t id)
{
	const struct trace_stack *nodes = stacks->catalog->stacks.items;
	ARRAY(uint32_t) missing = { 0 };

	for (uint32_t at = id; at && !stacks->stacks[at]; at = nodes[at].caller)
		array_push(&missing, at);
	while (missing.count) {
		uint32_t at = missing.items[--missing.count];

		stacks->stacks[at] =
			push_frames(stacks, nodes[at].frame, stacks->stacks[nodes[at].caller]);
	}
	array_free(&missing);
	return stacks->stacks[id];
}
