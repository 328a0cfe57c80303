#include "host/analysis/window_pass.h"

enum {
	SINCE,
	UNTIL,
	EDGE_COUNT
};

#define NEVER UINT32_MAX

/* A bound, as one process meets it. */
struct edge {
	uint32_t snapshot; /* that is still to come in this process, or 0 */
	uint32_t ms;
	struct id_map earlier; /* the requests of that very millisecond that precede the snapshot */
	bool is_passed;        /* by a snapshot, so that all later events lie behind it */
};

struct window_pass {
	struct trace_pass *trace;
	struct time_window *window;
	struct window_bound *bounds[EDGE_COUNT];
	uint32_t snapshot_ms[EDGE_COUNT]; /* for the processes that were not in the snapshot */
	uint8_t *in_snapshot;             /* by process: a bit for each edge */
	const struct process_pass *process;
	struct edge edges[EDGE_COUNT];
	struct window_figures *by_stack; /* by the catalog's ID */
};

static bool is_snapshot(const struct trace_batch *batch, uint32_t snapshot)
{
	return snapshot && batch->note && batch->note->kind == NOTE_SCAN_BEGIN &&
	       batch->note->scan.snapshot == snapshot;
}

static uint32_t ms_of(const struct trace_event *event)
{
	return (uint32_t)(event->time_us / 1000);
}

static void find_snapshots(struct window_pass *pass, uint32_t process, uint8_t sought)
{
	struct trace_cursor *cursor = trace_cursor_open(pass->trace->trace, process);
	struct trace_batch batch;

	while (pass->in_snapshot[process] != sought && trace_cursor_next(cursor, &batch)) {
		for (int i = 0; i < EDGE_COUNT; i++) {
			if (!is_snapshot(&batch, pass->bounds[i]->snapshot))
				continue;
			pass->in_snapshot[process] |= 1U << i;
			pass->snapshot_ms[i] = ms_of(&batch.events[batch.count - 1]);
		}
	}
	trace_cursor_close(cursor);
}

static void reach(struct window_bound *bound, uint32_t ms)
{
	bound->was_reached = true;
	bound->ms = ms;
}

struct window_pass *window_pass_new(struct trace_pass *trace)
{
	const struct trace_catalog *catalog = trace->stacks.catalog;
	struct time_window *window = trace->options->window;
	struct window_pass *pass = xmalloc(sizeof *pass);
	uint8_t sought = (window->since.snapshot ? 1 << SINCE : 0) |
	                 (window->until.snapshot ? 1 << UNTIL : 0);

	*pass = (struct window_pass){
		.trace = trace,
		.window = window,
		.bounds = { &window->since, &window->until },
		.snapshot_ms = { NEVER, NEVER },
		.in_snapshot = xcalloc(catalog->processes.count + 1, 1),
		.by_stack = xcalloc(catalog->stacks.count + 1, sizeof *pass->by_stack),
	};
	/* With a single process the main pass finds the snapshots, which saves reading it twice. */
	if (catalog->processes.count == 2)
		pass->in_snapshot[1] = sought;
	for (uint32_t id = 1; id < catalog->processes.count; id++)
		if (pass->in_snapshot[id] != sought)
			find_snapshots(pass, id, sought);
	for (int i = 0; i < EDGE_COUNT; i++)
		if (pass->snapshot_ms[i] != NEVER)
			reach(pass->bounds[i], pass->snapshot_ms[i]);
	return pass;
}

static bool may_hold_any(const struct window_pass *pass, const struct trace_process *ended)
{
	return pass->edges[SINCE].snapshot || ended->end_us / 1000 >= pass->edges[SINCE].ms;
}

void window_pass_begin(struct window_pass *pass, const struct process_pass *process)
{
	const struct trace_process *info = process->process;
	const struct trace_digest *folded = &info->digests[DIGEST_FOLDED];

	pass->process = process;
	for (int i = 0; i < EDGE_COUNT; i++) {
		struct window_bound *bound = pass->bounds[i];
		struct edge *edge = &pass->edges[i];

		id_map_free(&edge->earlier);
		*edge = (struct edge){ .ms = bound->snapshot ? pass->snapshot_ms[i] : bound->ms };
		if (pass->in_snapshot[process->id] >> i & 1)
			*edge = (struct edge){ .snapshot = bound->snapshot, .ms = NEVER };
		if (!bound->snapshot &&
		    (info->ending == ENDING_UNKNOWN || info->end_us / 1000 >= bound->ms))
			bound->was_reached = true;
	}
	if (!pass->window->until.is_set)
		pass->edges[UNTIL].ms = NEVER;
	/* A fold keeps when the live blocks were born, but not when the others died. */
	if (process->gated && folded->is_present &&
	    ((folded->is_bare && may_hold_any(pass, info)) ||
	     folded->time_us / 1000 >= pass->edges[UNTIL].ms))
		pass->window->needs_folded_events = true;
}

static bool precedes(const struct trace_block *block, const struct edge *edge)
{
	return block->born_ms < edge->ms ||
	       (block->born_ms == edge->ms && id_map_find(&edge->earlier, block->request));
}

bool window_pass_holds(const struct window_pass *pass, const struct trace_block *block)
{
	return !precedes(block, &pass->edges[SINCE]) && precedes(block, &pass->edges[UNTIL]);
}

static void cross_snapshot(struct edge *edge, uint32_t ms, const struct block_table *blocks)
{
	size_t position = 0;

	*edge = (struct edge){ .ms = ms, .is_passed = true };
	for (const struct trace_block *block; (block = block_table_next(blocks, &position));)
		if (block->born_ms == ms)
			*id_map_slot(&edge->earlier, block->request) = 1;
}

static void count(struct block_count *total, uint64_t blocks, uint64_t bytes)
{
	total->count += blocks;
	total->bytes += bytes;
}

/* A block that is freed after the window was live at its end. */
static void count_late_frees(struct window_pass *pass, const struct trace_batch *batch)
{
	const struct edge *until = &pass->edges[UNTIL];

	for (const struct trace_event *event = batch->events; event < batch->events + batch->count;
	     event++)
		if (event->kind == EVENT_FREE && (until->is_passed || ms_of(event) >= until->ms) &&
		    window_pass_holds(pass, &event->block))
			count(&pass->by_stack[event->block.stack].live, 1, event->block.size);
}

void window_pass_take(struct window_pass *pass, const struct trace_batch *batch,
                      const struct block_table *blocks)
{
	uint32_t ms = ms_of(&batch->events[batch->count - 1]);

	if (pass->process->gated && ms >= pass->edges[UNTIL].ms)
		count_late_frees(pass, batch);
	for (int i = 0; i < EDGE_COUNT; i++) {
		if (is_snapshot(batch, pass->edges[i].snapshot)) {
			cross_snapshot(&pass->edges[i], ms, blocks);
			reach(pass->bounds[i], ms);
			pass->window->needs_folded_events |=
				i == UNTIL && batch->is_in_digest && pass->process->gated;
		}
	}
}

void window_pass_end(struct window_pass *pass, const struct block_table *blocks)
{
	const struct scan_result *scan = &pass->process->scan;
	const struct trace_block *block;
	size_t position = 0;

	if (!pass->process->gated || pass->process->process->ending == ENDING_EXEC)
		return;
	while ((block = block_table_next(blocks, &position))) {
		if (window_pass_holds(pass, block)) {
			count(&pass->by_stack[block->stack].live, 1, block->size);
			count(&pass->by_stack[block->stack].remaining, 1, block->size);
		}
	}
	for (size_t i = 0; i < scan->lost.count; i++) {
		block = block_table_find(blocks, scan->lost.items[i].request);
		if (block && window_pass_holds(pass, block))
			count(&pass->by_stack[block->stack].lost, 1, block->size);
	}
}

static void add_figures(struct window_figures *total, const struct window_figures *part)
{
	count(&total->live, part->live.count, part->live.bytes);
	count(&total->remaining, part->remaining.count, part->remaining.bytes);
	count(&total->lost, part->lost.count, part->lost.bytes);
}

static void add_group(struct time_window *window, const struct stack *stack,
                      const struct window_figures *figures)
{
	uint64_t *number = id_map_slot(&window->by_stack, (stack ? stack->identity : 0) | 1);

	if (!*number) {
		array_push(&window->groups, (struct window_group){ .stack = stack });
		*number = window->groups.count;
	}
	add_figures(&window->groups.items[*number - 1].figures, figures);
	add_figures(&window->total, figures);
}

void window_pass_close(struct window_pass *pass)
{
	struct trace_stacks *stacks = &pass->trace->stacks;

	for (uint32_t id = 0; id < stacks->catalog->stacks.count; id++)
		if (pass->by_stack[id].live.count)
			add_group(pass->window, trace_stacks_get(stacks, id), &pass->by_stack[id]);
	for (int i = 0; i < EDGE_COUNT; i++)
		id_map_free(&pass->edges[i].earlier);
	free(pass->in_snapshot);
	free(pass->by_stack);
	free(pass);
}
