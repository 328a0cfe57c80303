#include "host/analysis/leaks.h"

#include "host/analysis/leak_graph.h"
#include "host/analysis/rerun.h"
#include "host/analysis/window_pass.h"

struct group {
	struct finding found;
	const struct suppression *rules[2]; /* for its direct and its indirect blocks */
	struct finding *kept;               /* in the result */
};

struct grouping {
	struct process_pass *pass;
	enum finding_kind kind;
	ARRAY(struct group *) groups;
	struct id_map by_stack; /* and call */
};

struct lost_node {
	const struct trace_block *block;
	struct group *group;
	bool indirect;
};

/* The lost blocks that are still live, as a graph. */
struct lost_graph {
	ARRAY(struct lost_node) nodes;
	ARRAY(const struct suppression *) rules;
	ARRAY(struct leak_edge) edges;
	struct id_map by_request; /* index + 1 */
};

static struct group new_group(struct grouping *grouping, const struct trace_block *block)
{
	struct process_pass *pass = grouping->pass;
	const struct stack *stack = trace_stacks_get(&pass->trace->stacks, block->stack);
	enum heap_call call = block->call;
	bool is_leak = grouping->kind == FINDING_LEAK;
	const struct suppression *any =
		suppressions_match(&pass->matcher, TARGET_LEAK, call, stack);
	struct group group = {
		.found = { .kind = grouping->kind,
		           .expected_death = pass->expected_death,
		           .advisory = !pass->gated || pass->expected_death ||
		                       (!is_leak && pass->process->mode != MODE_IMPORTED),
		           .first = { .allocated_by = call,
		                      .stack = stack,
		                      .command = pass->command,
		                      .directory = pass->process->directory } },
		.rules = { any, any },
	};

	if (is_leak && any && any->targets != TARGET_LEAK) {
		group.rules[0] =
			suppressions_match(&pass->matcher, TARGET_DIRECT_LEAK, call, stack);
		group.rules[1] =
			suppressions_match(&pass->matcher, TARGET_INDIRECT_LEAK, call, stack);
	}
	return group;
}

static struct group *group_of(struct grouping *grouping, const struct trace_block *block)
{
	uint64_t *slot = id_map_slot(&grouping->by_stack,
	                             (uint64_t)block->stack * CALL_COUNT + block->call + 1);

	if (!*slot) {
		struct group *group = xmalloc(sizeof *group);

		*group = new_group(grouping, block);
		array_push(&grouping->groups, group);
		*slot = (uintptr_t)group;
	}
	return (struct group *)*slot;
}

static void count_block(struct grouping *grouping, const struct lost_node *node,
                        const struct suppression *rule)
{
	struct summary *summary = &grouping->pass->summary;
	struct finding *found = &node->group->found;
	const struct trace_block *block = node->block;
	const struct window_pass *window = grouping->pass->trace->window;

	if (rule) {
		suppression_count(rule, grouping->pass->trace->result, 1, block->size);
		summary->suppressed_blocks++;
		summary->suppressed_bytes += block->size;
		return;
	}
	if (grouping->kind == FINDING_LEAK) {
		summary->lost_blocks++;
		summary->lost_bytes += block->size;
	}
	if (window && !window_pass_holds(window, block))
		return;
	if (!found->count++ || block->request < found->first.request) {
		found->first.request = block->request;
		found->first.address = block->address;
		found->first.size = block->size;
	}
	const struct trace_test *test = test_of_request(&grouping->pass->tests, block->request);

	name_list_add(&found->tests, test ? test->name : NULL);
	found->bytes += block->size;
	if (node->indirect) {
		found->indirect_count++;
		found->indirect_bytes += block->size;
	}
}

static void keep_groups(struct grouping *grouping)
{
	struct process_pass *pass = grouping->pass;

	for (size_t i = 0; i < grouping->groups.count; i++) {
		struct group *group = grouping->groups.items[i];

		if (!group->found.count)
			continue;
		char *rerun = rerun_command(
			pass->process, test_of_request(&pass->tests, group->found.first.request));

		group->found.first.rerun = rerun;
		name_list_add(&group->found.labels, pass->process->label);
		group->kept = result_add_finding(pass->trace->result, &group->found);
		free(rerun);
	}
}

static void grouping_free(struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->groups.count; i++)
		free(grouping->groups.items[i]);
	array_free(&grouping->groups);
	id_map_free(&grouping->by_stack);
}

/* Returns whether a rule matched any block. */
static bool build_graph(struct lost_graph *graph, struct grouping *grouping,
                        const struct block_table *blocks)
{
	const struct scan_result *scan = &grouping->pass->scan;
	bool any_matched = false;

	for (size_t i = 0; i < scan->lost.count; i++) {
		const struct lost_block *lost = &scan->lost.items[i];
		const struct trace_block *block = block_table_find(blocks, lost->request);
		uint64_t *number = block ? id_map_slot(&graph->by_request, lost->request) : NULL;

		if (!number || *number)
			continue;
		struct group *group = group_of(grouping, block);
		const struct suppression *rule = group->rules[lost->indirect];

		array_push(&graph->nodes, (struct lost_node){ block, group, lost->indirect });
		array_push(&graph->rules, rule);
		*number = graph->nodes.count;
		any_matched |= rule != NULL;
	}
	for (size_t i = 0; graph->nodes.count && i < scan->links.count; i++) {
		const uint64_t *from = id_map_find(&graph->by_request, scan->links.items[i].from);
		const uint64_t *to = id_map_find(&graph->by_request, scan->links.items[i].to);

		if (from && to)
			array_push(&graph->edges, (struct leak_edge){ *from - 1, *to - 1 });
	}
	return any_matched;
}

static void add_shapes(const struct lost_graph *graph, const struct window_pass *window)
{
	struct shaped_block *blocks = xcalloc(graph->nodes.count, sizeof *blocks);

	for (size_t i = 0; i < graph->nodes.count; i++) {
		const struct lost_node *node = &graph->nodes.items[i];
		bool is_reported = !graph->rules.items[i] &&
		                   (!window || window_pass_holds(window, node->block));

		blocks[i] = (struct shaped_block){ node->block->request, node->block->size,
			                           node->indirect,
			                           is_reported ? &node->group->found.shape : NULL };
	}
	find_shapes(blocks, graph->nodes.count, graph->edges.items, graph->edges.count);
	free(blocks);
}

static void add_lost(struct process_pass *pass, const struct block_table *blocks,
                     struct lost_graph *graph)
{
	struct grouping grouping = { .pass = pass, .kind = FINDING_LEAK };

	if (build_graph(graph, &grouping, blocks))
		spread_suppressions(graph->rules.items, graph->nodes.count, graph->edges.items,
		                    graph->edges.count);
	for (size_t i = 0; i < graph->nodes.count; i++)
		count_block(&grouping, &graph->nodes.items[i], graph->rules.items[i]);
	if (graph->edges.count)
		add_shapes(graph, pass->trace->window);
	keep_groups(&grouping);
	for (size_t i = 0; i < graph->edges.count; i++) {
		struct leak_edge edge = graph->edges.items[i];
		struct finding *holder = graph->nodes.items[edge.from].group->kept;
		struct finding *held = graph->nodes.items[edge.to].group->kept;

		if (holder && held && !graph->rules.items[edge.from] &&
		    !graph->rules.items[edge.to])
			result_link(pass->trace->result, holder, held);
	}
	grouping_free(&grouping);
}

static void add_unfreed(struct process_pass *pass, const struct block_table *blocks,
                        const struct lost_graph *lost)
{
	struct grouping grouping = { .pass = pass, .kind = FINDING_UNFREED };
	size_t position = 0;

	for (const struct trace_block *block; (block = block_table_next(blocks, &position));) {
		if (id_map_find(&lost->by_request, block->request))
			continue;
		struct lost_node node = { block, group_of(&grouping, block), false };

		count_block(&grouping, &node, node.group->rules[0]);
	}
	keep_groups(&grouping);
	grouping_free(&grouping);
}

void add_leaks(struct process_pass *pass, const struct block_table *blocks, bool with_unfreed)
{
	struct lost_graph graph = { 0 };

	pass->summary.scanned = pass->scan.is_complete;
	add_lost(pass, blocks, &graph);
	/*
	 * With --since or --until the window's own section lists unfreed blocks. They become
	 * findings too only for imported traces, where they can fail the gate.
	 */
	if (with_unfreed && (!pass->trace->window || pass->process->mode == MODE_IMPORTED))
		add_unfreed(pass, blocks, &graph);
	array_free(&graph.nodes);
	array_free(&graph.rules);
	array_free(&graph.edges);
	id_map_free(&graph.by_request);
}
