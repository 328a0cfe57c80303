#include "host/report/window_report.h"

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

static struct json_object *json_of_bound(const struct window_bound *bound)
{
	if (!bound->is_set)
		return NULL;
	struct json_object *object = json_object_new_object();

	json_put(object, "snapshot", json_of_number(bound->snapshot, bound->snapshot));
	json_put(object, "milliseconds", json_object_new_uint64(bound->ms));
	return object;
}

static void json_put_figures(struct json_object *object, const struct window_figures *figures)
{
	json_put(object, "count", json_object_new_uint64(figures->live.count));
	json_put(object, "bytes", json_object_new_uint64(figures->live.bytes));
	json_put(object, "unfreed_count", json_object_new_uint64(figures->remaining.count));
	json_put(object, "unfreed_bytes", json_object_new_uint64(figures->remaining.bytes));
	json_put(object, "lost_count", json_object_new_uint64(figures->lost.count));
	json_put(object, "lost_bytes", json_object_new_uint64(figures->lost.bytes));
}

struct json_object *json_of_window(struct json_frames *frames, const struct time_window *window)
{
	struct json_object *object = json_object_new_object();
	struct json_object *groups = json_object_new_array();

	for (size_t i = 0; i < window->groups.count; i++) {
		const struct window_group *group = &window->groups.items[i];
		const struct stack *site = stack_past_wrappers(group->stack);
		struct json_object *element = json_object_new_object();

		json_put_figures(element, &group->figures);
		json_put_place(element, site ? site->frame : NULL);
		json_put(element, "stack", json_of_stack(frames, group->stack));
		json_object_array_add(groups, element);
	}
	json_put(object, "since", json_of_bound(&window->since));
	json_put(object, "until", json_of_bound(&window->until));
	json_put_figures(object, &window->total);
	json_put(object, "groups", groups);
	return object;
}
