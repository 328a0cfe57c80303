/* Who keeps the memory alive, and which holders grew, in the text report. */
#include "host/report/holder_wording.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/stacks/frame_text.h"

#include <limits.h>
#include <sys/param.h>

enum {
	ROWS_WITHOUT_TOP = 10,
	/* Of a longer path, the middle is left out. */
	FIRST_STEPS_SHOWN = 2,
	LAST_STEPS_SHOWN = 4
};

/* Parameters would make a path too long to read. */
static char *step_name(const struct page *page, const struct frame *site)
{
	if (!site || !site->function)
		return frame_label(site);
	char *name = page_function(page, site->function);
	char *open = strrchr(name, ')');

	for (int depth = 0; !page->style.shows_all && open && open > name; open--) {
		depth += (*open == ')') - (*open == '(');
		if (!depth) {
			if (!strstr(open, "::") || !strstr(strrchr(open, ')'), "::"))
				*open = '\0';
			break;
		}
	}
	return name;
}

static void put_step(struct page *page, const struct frame *site, bool is_last)
{
	char *name = step_name(page, site);

	page_put(page, INK_FAINT, " -> ");
	page_put(page, INK_PLAIN, "%s", name);
	free(name);
	if (is_last && site && site->function && frame_has_line(site)) {
		char *location = page_location(page, site);

		page_put(page, INK_LOCATION, " (%s)", location);
		free(location);
	}
}

/* Who shares a root's blocks is said once, in its first row. */
static void put_root(struct page *page, const char *root, const char *root_above)
{
	const char *sharers = strstr(root, TRACE_SHARED_MARK);

	page_put(page, INK_BOLD, "%.*s", sharers ? (int)(sharers - root) : INT_MAX, root);
	if (sharers)
		page_put(page, INK_FAINT, "%s", root == root_above ? " (shared)" : sharers);
}

static void put_steps(struct page *page, const struct holder_table *table,
                      const struct holder *holder)
{
	const struct frame *sites[TRACE_MAX_HOLDER_STEPS];
	bool is_long =
		!page->style.shows_all && holder->depth > FIRST_STEPS_SHOWN + 1 + LAST_STEPS_SHOWN;

	holder_path(table, holder, sites);
	for (uint32_t i = 0; i < holder->depth; i++) {
		if (!is_long || i < FIRST_STEPS_SHOWN || i >= holder->depth - LAST_STEPS_SHOWN)
			put_step(page, sites[i], i + 1 == holder->depth);
		else if (i == FIRST_STEPS_SHOWN)
			page_put(page, INK_FAINT, " -> ...");
	}
}

static void put_figures(struct page *page, const struct holder_table *table,
                        const struct holder *holder, bool is_growth)
{
	struct block_count gain = holder_gain(holder->kept, holder->kept_before);

	page_put(page, INK_BOLD, "%16s", bytes_phrase(gain.bytes).text);
	if (is_growth)
		page_put(page, INK_FAINT, "%15s", bytes_phrase(holder->kept.bytes).text);
	else
		page_put(page, INK_FAINT, "%7.1f%%",
		         100 * (double)gain.bytes / (double)table->total.bytes);
	page_put(page, INK_PLAIN, "%15s   ", number_phrase(gain.count).text);
}

static void put_note(struct page *page, const char *note)
{
	page_put(page, INK_FAINT, "   %s", note);
	page_end_line(page);
}

static void put_table(struct page *page, const struct holder_table *table, bool is_growth)
{
	holder_list list = holders_rank(table);
	size_t count = list.count;
	char *heading = holders_heading(table, is_growth);

	page_heading(page, heading);
	list.count = MIN(count, page->style.top ? page->style.top : ROWS_WITHOUT_TOP);
	holders_nest(table, &list);
	if (!table->is_measured) {
		put_note(page, holders_missing_advice);
	} else if (!count) {
		put_note(page, is_growth ? "none" : "nothing was reachable");
	} else {
		page_put(page, INK_FAINT,
		         "%16s%*s%15s   root -> call sites of the blocks on the way",
		         is_growth ? "gained" : "kept alive", is_growth ? 15 : 8,
		         is_growth ? "now keeps" : "share", is_growth ? "more blocks" : "blocks");
		page_end_line(page);
	}
	for (size_t i = 0; i < list.count; i++) {
		put_figures(page, table, list.items[i], is_growth);
		put_root(page, list.items[i]->root, i ? list.items[i - 1]->root : NULL);
		put_steps(page, table, list.items[i]);
		page_end_line(page);
	}
	if (count > list.count) {
		page_put(page, INK_FAINT, "   ... and %s",
		         count_phrase(count - list.count, "more path").text);
		page_end_line(page);
	}
	array_free(&list);
	free(heading);
}

void page_holders(struct page *page, const struct result *result)
{
	const struct holders *holders = &result->profile.holders;

	if (page->style.top && result_has_profile(result))
		put_table(page, &holders->retained, false);
	if (holders->growth.is_measured && (page->style.top || result->window))
		put_table(page, &holders->growth, true);
}
