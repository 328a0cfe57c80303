/* The section of the text report for --since and --until. */
#include "host/analysis/window.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"

#include <inttypes.h>

enum {
	GROUPS_SHOWN = 10
};

static void put_bound(struct page *page, const struct window_bound *bound, const char *unset)
{
	if (!bound->is_set)
		page_put(page, INK_BOLD, "%s", unset);
	else if (bound->snapshot)
		page_put(page, INK_BOLD, "snapshot %" PRIu32 " (%.3f s)", bound->snapshot,
		         bound->ms / 1e3);
	else
		page_put(page, INK_BOLD, "%.3f s", bound->ms / 1e3);
}

static void put_count(struct page *page, enum ink ink, struct block_count blocks)
{
	page_put(page, ink, "%s in %s", bytes_phrase(blocks.bytes).text,
	         count_phrase(blocks.count, "block").text);
}

static void put_part(struct page *page, struct block_count part, const char *fate)
{
	if (!part.count)
		return;
	page_put(page, INK_PLAIN, "; ");
	put_count(page, INK_PLAIN, part);
	page_put(page, INK_PLAIN, " %s", fate);
}

static void put_figures(struct page *page, const struct window_figures *figures)
{
	put_count(page, INK_BOLD, figures->live);
	put_part(page, figures->lost, "lost");
	put_part(page,
	         (struct block_count){ figures->live.count - figures->remaining.count,
	                               figures->live.bytes - figures->remaining.bytes },
	         "freed later");
	page_end_line(page);
}

void page_window(struct page *page, const struct time_window *window)
{
	size_t room = page->style.top ? page->style.top : GROUPS_SHOWN;
	size_t shown = page_room(page, window->groups.count, room);

	page_end_line(page);
	page_put(page, INK_BOLD, "Allocated from ");
	put_bound(page, &window->since, "the start");
	page_put(page, INK_BOLD, " to ");
	put_bound(page, &window->until, "the end of the trace");
	page_put(page, INK_BOLD, ", and still live then");
	page_end_line(page);
	page_put(page, INK_PLAIN, "   in all, ");
	put_figures(page, &window->total);
	for (size_t i = 0; i < shown; i++) {
		page_end_line(page);
		page_put(page, INK_PLAIN, "   ");
		put_figures(page, &window->groups.items[i].figures);
		page_stack(page, window->groups.items[i].stack);
	}
	page_omitted(page, shown, window->groups.count);
}
