#include "host/analysis/profile/call_tree.h"

#include "host/stacks/site.h"
#include "shared/base/invariant.h"

void call_tree_free(struct call_tree *tree)
{
	array_free(&tree->nodes);
	array_free(&tree->functions);
	array_free(&tree->ends);
	id_map_free(&tree->by_call);
	id_map_free(&tree->by_function);
	id_map_free(&tree->by_end);
}

static void ensure_root(struct call_tree *tree)
{
	if (tree->nodes.count)
		return;
	array_push(&tree->nodes, (struct call_node){ 0 });
	array_push(&tree->functions, NULL);
}

static uint32_t function_of(struct call_tree *tree, const struct frame *frame)
{
	/* The pool keeps each text once, so its address stands for it. */
	uint64_t key = frame->function ? (uintptr_t)frame->function : frame->identity;
	uint64_t *index = id_map_slot(&tree->by_function, key);

	if (!*index) {
		*index = tree->functions.count;
		array_push(&tree->functions, frame);
	}
	return (uint32_t)*index;
}

static uint32_t child_of(struct call_tree *tree, uint32_t parent, const struct frame *frame)
{
	uint32_t function = function_of(tree, frame);
	uint64_t *index = id_map_slot(&tree->by_call, (uint64_t)parent << 32 | function);

	invariant(parent < tree->nodes.count);
	if (!*index) {
		*index = tree->nodes.count;
		array_push(&tree->nodes, (struct call_node){ parent, function });
	}
	return (uint32_t)*index;
}

static struct stack_end *end_at(struct call_tree *tree, uint32_t node, const struct frame *site)
{
	uint64_t key = ((uint64_t)node + 1) << 32 | (site ? site->index + 1 : 0);
	uint64_t *number = id_map_slot(&tree->by_end, key);

	if (!*number) {
		array_push(&tree->ends, (struct stack_end){ .node = node, .site = site });
		*number = tree->ends.count;
	}
	return &tree->ends.items[*number - 1];
}

struct stack_end *call_tree_add(struct call_tree *tree, const struct stack *stack)
{
	ARRAY(const struct frame *) frames = { 0 };
	uint32_t node = 0;

	ensure_root(tree);
	for (const struct stack *part = stack; part; part = part->caller)
		array_push(&frames, part->frame);
	while (frames.count)
		node = child_of(tree, node, frames.items[--frames.count]);
	array_free(&frames);
	return end_at(tree, node, stack_site(stack));
}

/* Recurses no deeper than TRACE_MAX_STACK_DEPTH. */
static uint32_t traced_node(struct call_tree *tree, struct trace_stacks *stacks, uint32_t *known,
                            uint32_t id)
{
	if (!id || known[id])
		return known[id];
	const struct trace_stack *stack = &stacks->catalog->stacks.items[id];
	uint32_t node = traced_node(tree, stacks, known, stack->caller);

	for (uint32_t i = trace_stacks_depth(stacks, stack->frame); i--;)
		node = child_of(tree, node, trace_stacks_frame(stacks, stack->frame, i));
	known[id] = node;
	return node;
}

struct stack_end *call_tree_add_traced(struct call_tree *tree, struct trace_stacks *stacks,
                                       uint32_t *known, uint32_t stack, const struct frame *site)
{
	ensure_root(tree);
	return end_at(tree, traced_node(tree, stacks, known, stack), site);
}

const char *weight_name(enum weight weight)
{
	static const char *const names[WEIGHT_COUNT] = { "peak", "total", "count", "live",
		                                         "leaked" };

	return names[weight];
}
