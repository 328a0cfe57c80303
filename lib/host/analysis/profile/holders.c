#include "host/analysis/profile/holders.h"

#include "host/stacks/call_site.h"
#include "host/util/hash.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

enum {
	PASSED_ON_PERCENT = 90
};

/* The scan at the end comes after every snapshot. */
#define END_OF_PROCESS ((uint64_t)UINT32_MAX + 1)

struct adding {
	struct call_sites sites;
	struct stack_pool *pool;
	const struct time_window *window;
};

static void free_table(struct holder_table *table)
{
	array_free(&table->holders);
	id_map_free(&table->index);
}

void holders_free_tables(struct holders *holders)
{
	free_table(&holders->retained);
	free_table(&holders->growth);
}

static struct holder *holder_with(struct holder_table *table, uint32_t parent, uint64_t key)
{
	uint64_t *index = id_map_slot(&table->index, hash_number(parent, key));

	if (!*index) {
		uint32_t depth = parent ? table->holders.items[parent].depth + 1 : 0;

		*index = table->holders.count;
		array_push(&table->holders, (struct holder){ .parent = parent, .depth = depth });
	}
	return &table->holders.items[*index];
}

/* Others may share a root's blocks at one scan and not at the next, which is no growth. */
static uint64_t root_key(const char *name, bool is_for_growth)
{
	const char *mark = is_for_growth ? strstr(name, TRACE_SHARED_MARK) : NULL;

	return hash_bytes(0, name, mark ? (size_t)(mark - name) : strlen(name));
}

enum scan_role {
	SCAN_RETAINED,
	SCAN_LATER,
	SCAN_EARLIER
};

static void add_count(struct block_count *total, uint64_t count, uint64_t bytes)
{
	total->count += count;
	total->bytes += bytes;
}

static void add_scan(struct adding *adding, struct holder_table *table,
                     const struct trace_holders *scan, enum scan_role role)
{
	struct added {
		uint32_t index;
		const char *root;
	} *added = xcalloc(scan->paths.count + 1, sizeof *added);
	struct holder_moment *moment = role == SCAN_EARLIER ? &table->since : &table->at;

	moment->differs |= table->is_measured && moment->snapshot != scan->snapshot;
	moment->snapshot = scan->snapshot;
	add_count(role == SCAN_EARLIER ? &table->total_before : &table->total, scan->count,
	          scan->bytes);
	if (!table->holders.count)
		array_push(&table->holders, (struct holder){ 0 });
	for (size_t i = 0; i < scan->paths.count; i++) {
		const struct trace_holder *path = &scan->paths.items[i];
		const struct frame *site = call_site_of(&adding->sites, path->stack);
		struct holder *holder =
			holder_with(table, added[path->parent].index,
		                    path->root ? root_key(path->root, role != SCAN_RETAINED)
		                               : call_site_key(site));

		added[i + 1] = (struct added){ (uint32_t)(holder - table->holders.items),
			                       path->root ? pool_text(adding->pool, path->root)
			                                  : added[path->parent].root };
		holder->site = site;
		add_count(role == SCAN_EARLIER ? &holder->kept_before : &holder->kept, path->count,
		          path->bytes);
		if (role != SCAN_EARLIER && path->bytes >= holder->biggest_part) {
			holder->biggest_part = path->bytes;
			holder->root = added[i + 1].root;
		}
	}
	free(added);
}

static uint64_t position_of(const struct trace_holders *scan)
{
	return scan->snapshot ? scan->snapshot : END_OF_PROCESS;
}

static bool is_within(const struct trace_holders *scan, const struct window_bound *bound)
{
	if (!bound->is_set)
		return true;
	return bound->snapshot ? position_of(scan) <= bound->snapshot
	                       : scan->time_us / 1000 <= bound->ms;
}

/*
 * The last snapshot in the window, or else the end: by then a program has mostly freed what it
 * kept.
 */
static uint64_t choose_position(const struct trace_catalog *catalog, const bool *gated,
                                const struct time_window *window)
{
	uint64_t latest = 0;

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_process *process = &catalog->processes.items[id];

		for (size_t i = 0; gated[id] && i < process->holders.count; i++) {
			const struct trace_holders *scan = &process->holders.items[i];

			if (is_within(scan, &window->until) &&
			    (!window->since.is_set || !is_within(scan, &window->since)))
				latest = MAX(latest, scan->snapshot);
		}
	}
	return latest ? latest : END_OF_PROCESS;
}

static void add_process(struct adding *adding, struct holders *holders,
                        const struct trace_process *process, uint64_t position)
{
	const struct time_window *window = adding->window;
	const struct trace_holders *earlier = NULL;

	for (size_t i = 0; i < process->holders.count; i++) {
		const struct trace_holders *scan = &process->holders.items[i];

		if (position_of(scan) < position && is_within(scan, &window->since))
			earlier = scan;
		if (position_of(scan) != position || !is_within(scan, &window->until))
			continue;
		add_scan(adding, &holders->retained, scan, SCAN_RETAINED);
		holders->retained.is_measured = true;
		if (earlier) {
			add_scan(adding, &holders->growth, earlier, SCAN_EARLIER);
			add_scan(adding, &holders->growth, scan, SCAN_LATER);
			holders->growth.is_measured = true;
		}
	}
}

void holders_add_trace(struct holders *holders, struct trace_stacks *stacks, const bool *gated,
                       const struct time_window *window)
{
	static const struct time_window whole_run;
	const struct trace_catalog *catalog = stacks->catalog;
	struct adding adding = { .pool = stacks->pool, .window = window ? window : &whole_run };
	uint64_t position = choose_position(catalog, gated, adding.window);

	call_sites_init(&adding.sites, stacks);
	for (size_t id = 1; id < catalog->processes.count; id++)
		if (gated[id])
			add_process(&adding, holders, &catalog->processes.items[id], position);
	call_sites_free(&adding.sites);
}

static int biggest_first(const struct holder *a, const struct holder *b)
{
	int order = ORDER(holder_amount(b), holder_amount(a));

	return order ? order : ORDER(a, b);
}

static int by_amount(const void *left, const void *right)
{
	return biggest_first(*(const struct holder *const *)left,
	                     *(const struct holder *const *)right);
}

holder_list holders_rank(const struct holder_table *table)
{
	const struct holder *holders = table->holders.items;
	uint64_t *most_passed_on = xcalloc(table->holders.count, sizeof *most_passed_on);
	bool *is_under_row = xcalloc(table->holders.count, sizeof *is_under_row);
	holder_list list = { 0 };

	array_reserve(&list, 1);
	for (size_t i = 1; i < table->holders.count; i++)
		most_passed_on[holders[i].parent] =
			MAX(most_passed_on[holders[i].parent], holder_amount(&holders[i]));
	for (size_t i = 1; i < table->holders.count; i++) {
		uint64_t amount = holder_amount(&holders[i]);
		bool is_first_row = !is_under_row[holders[i].parent];
		/* A root's first row has all that it keeps. */
		bool has_row = is_first_row ? most_passed_on[i] != amount
		                            : most_passed_on[i] * 100 < amount * PASSED_ON_PERCENT;

		is_under_row[i] = has_row || !is_first_row;
		if (has_row && amount)
			array_push(&list, &holders[i]);
	}
	qsort(list.items, list.count, sizeof(const struct holder *), by_amount);
	free(most_passed_on);
	free(is_under_row);
	return list;
}

static int by_nesting(const void *left, const void *right, void *context)
{
	const struct holder *holders = context;
	const struct holder *a = *(const struct holder *const *)left;
	const struct holder *b = *(const struct holder *const *)right;
	int shorter_first = ORDER(a->depth, b->depth);

	while (a->parent != b->parent) {
		if (a->depth >= b->depth)
			a = &holders[a->parent];
		else
			b = &holders[b->parent];
	}
	return a == b ? shorter_first : biggest_first(a, b);
}

void holders_nest(const struct holder_table *table, holder_list *list)
{
	qsort_r(list->items, list->count, sizeof(const struct holder *), by_nesting,
	        table->holders.items);
}

void holder_path(const struct holder_table *table, const struct holder *holder,
                 const struct frame *sites[TRACE_MAX_HOLDER_STEPS])
{
	for (; holder->depth; holder = &table->holders.items[holder->parent])
		sites[holder->depth - 1] = holder->site;
}
