/* The findings, for the HTML page. */
#include "host/report/html/html_data.h"
#include "host/report/json/json_report.h"
#include "host/report/wording.h"
#include "host/stacks/site.h"

#include <sys/param.h>

enum {
	FINDINGS_SIZE = 1000000,
	FRAMES_SHOWN = 64,
	LINKS_SHOWN = 20,
	CONTEXT_LINES = 2
};

static struct json_object *excerpt_of(struct html_data *data, const struct frame *frame)
{
	char *line = source_line_at(&data->page.sources, frame, frame->line);

	if (!line)
		return NULL;
	struct json_object *object = json_object_new_object();
	struct json_object *lines = json_object_new_array();
	uint32_t first = frame->line - MIN(frame->line - 1, CONTEXT_LINES);

	free(line);
	for (uint32_t number = first; number <= frame->line + CONTEXT_LINES &&
	                              (line = source_line_at(&data->page.sources, frame, number));
	     number++)
		json_object_array_add(lines, html_take_text(line));
	json_put_number(object, "first", first);
	json_put_number(object, "line", frame->line);
	json_put(object, "lines", lines);
	return object;
}

static struct json_object *stack_of(struct html_data *data, const struct labelled_stack *labelled)
{
	struct json_object *object = json_object_new_object();
	struct json_object *frames = json_object_new_array();
	const struct stack *stack = page_frames(&data->page, labelled->stack);
	const struct stack *site = stack_past_wrappers(stack);
	size_t depth = stack_useful_depth(stack);
	size_t shown = MIN(depth, FRAMES_SHOWN);
	size_t site_position = 0;

	for (size_t i = 0; i < shown; i++, stack = stack->caller) {
		json_object_array_add(frames, html_frame(data, stack->frame, true));
		site_position = stack == site ? i : site_position;
	}
	json_put_text(object, "label", labelled->label.text);
	json_put(object, "frames", frames);
	json_put_number(object, "omitted", depth - shown);
	json_put_number(object, "site", site_position);
	json_put(object, "source", excerpt_of(data, site->frame));
	return object;
}

static struct json_object *stacks_of(struct html_data *data, const struct finding *finding)
{
	struct json_object *array = json_object_new_array();
	struct labelled_stack stacks[MAX_FINDING_STACKS];

	for (size_t i = 0, count = finding_stacks(finding, stacks); i < count; i++)
		json_object_array_add(array, stack_of(data, &stacks[i]));
	return array;
}

static struct json_object *indexes_of(struct finding *const *findings, size_t count)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < count && i < LINKS_SHOWN; i++)
		json_object_array_add(array, json_object_new_uint64(findings[i]->index));
	return array;
}

static struct json_object *finding_of(struct html_data *data, const struct finding *finding)
{
	struct json_object *object = json_object_new_object();
	const struct frame *site = finding_site(finding);

	json_put_finding_head(object, finding);
	json_put_error_details(object, finding);
	json_put(object, "description", html_take_text(describe_finding(finding)));
	json_put(object, "exemption",
	         finding->gated ? NULL : json_of_text(exemption_heading(exemption_of(finding))));
	json_put_text(object, "baseline", novelty_name(finding->novelty));
	json_put(object, "place", site ? html_frame(data, site, true) : NULL);
	json_put(object, "command", html_text(finding->first.command));
	json_put_text(object, "repeat_command", finding->first.injection.command);
	json_put(object, "tests", html_take_text(describe_names(&finding->tests)));
	json_put(object, "labels", html_take_text(describe_names(&finding->labels)));
	json_put(object, "rerun_command", html_text(finding->first.rerun));
	json_put(object, "stacks", stacks_of(data, finding));
	json_put(object, "shape", json_of_shape(&finding->shape));
	json_put(object, "shape_text", html_take_text(describe_shape(finding)));
	json_put(object, "held",
	         finding->below.count ? indexes_of(finding->below.items, finding->below.count)
	                              : indexes_of(finding->held.items, finding->held.count));
	json_put_flag(object, "is_under_root", !page_shows_apart(&data->page, finding));
	json_put(object, "holders", indexes_of(finding->holders.items, finding->holders.count));
	return object;
}

struct json_object *html_findings(struct html_data *data)
{
	struct json_object *array = json_object_new_array();
	size_t limit = data->size + FINDINGS_SIZE;

	for (size_t i = 0; i < data->result->findings.count && data->size < limit; i++)
		html_append(data, array, finding_of(data, data->result->findings.items[i]));
	return array;
}
