#include "host/report/html/html_data.h"

#include "host/analysis/gate/gate.h"
#include "host/report/json/json_report.h"
#include "host/report/wording.h"
#include "host/stacks/frame_text.h"
#include "host/util/shell_words.h"
#include "host/util/text.h"

enum {
	LONGEST_TEXT = 400,
	ROWS_SHOWN = 200
};

struct json_object *html_text(const char *text)
{
	if (!text)
		return NULL;
	char *safe = text_for_terminal(text);
	size_t length = strnlen(safe, LONGEST_TEXT);

	while ((safe[length] & 0xC0) == 0x80)
		length--;
	if (strlen(safe + length) > strlen("..."))
		memcpy(safe + length, "...", sizeof "...");
	struct json_object *value = json_object_new_string(safe);

	free(safe);
	return value;
}

struct json_object *html_take_text(char *text)
{
	struct json_object *value = html_text(text);

	free(text);
	return value;
}

void html_append(struct html_data *data, struct json_object *array, struct json_object *value)
{
	data->size += strlen(json_line(value));
	json_object_array_add(array, value);
}

/* The file's name and the line are at the end, so a long path loses its start. */
static struct json_object *place_of(struct html_data *data, const struct frame *frame)
{
	char *place = page_location(&data->page, frame);
	size_t length = strlen(place);

	if (length > LONGEST_TEXT) {
		const char *kept = place + length - LONGEST_TEXT / 2;

		while ((*kept & 0xC0) == 0x80)
			kept++;
		place = reconcat(place, "...", kept, NULL);
	}
	return html_take_text(place);
}

static struct json_object *new_frame(struct html_data *data, const struct frame *frame,
                                     bool with_line)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "name",
	         html_take_text(frame && frame->function
	                                ? page_function(&data->page, frame->function)
	                                : frame_label(frame)));
	if (frame && with_line && frame->function)
		json_put(object, "place", place_of(data, frame));
	else
		json_put(object, "place",
		         html_text(frame && frame->function && frame->module
		                           ? lbasename(frame->module)
		                           : ""));
	json_put_flag(object, "own", frame && frame->is_own);
	return object;
}

static uint64_t frame_key(const struct frame *frame, bool with_line)
{
	return (uintptr_t)frame + 1 + with_line;
}

bool html_has_frame(const struct html_data *data, const struct frame *frame, bool with_line)
{
	return id_map_find(&data->frame_index, frame_key(frame, with_line));
}

uint64_t html_frame_index(struct html_data *data, const struct frame *frame, bool with_line)
{
	uint64_t *number = id_map_slot(&data->frame_index, frame_key(frame, with_line));

	if (!*number) {
		html_append(data, data->frames, new_frame(data, frame, with_line));
		*number = json_object_array_length(data->frames);
	}
	return *number - 1;
}

struct json_object *html_frame(struct html_data *data, const struct frame *frame, bool with_line)
{
	return json_object_new_uint64(html_frame_index(data, frame, with_line));
}

static struct json_object *budgets_of(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		if (!result->budgets[kind].is_set)
			continue;
		struct json_object *object = json_object_new_object();

		json_put(object, "text", html_take_text(describe_budget(result, kind)));
		json_put_flag(object, "exceeded", budget_exceeded(&result->budgets[kind]));
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *process_of(const struct process_result *process)
{
	struct json_object *object = json_of_process(process);

	json_object_object_add(object, "command",
	                       html_take_text(shell_words((const char *const *)process->command,
	                                                  (size_t)countargv(process->command))));
	return object;
}

static bool has_findings(const struct process_result *process)
{
	return process->gated && (process->summary.errors || process->summary.lost_blocks);
}

/* Those with findings come first, so that the cut of a long list spares them. */
static struct json_object *processes_of(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (int pass = 0; pass < 2; pass++)
		for (size_t i = 0; i < result->processes.count; i++)
			if (has_findings(&result->processes.items[i]) == (pass == 0) &&
			    json_object_array_length(array) < ROWS_SHOWN)
				json_object_array_add(array,
				                      process_of(&result->processes.items[i]));
	return array;
}

/* Puts the first rows of a list, and as `count_key` how many it had. */
static void put_rows(struct json_object *object, const char *key, const char *count_key,
                     struct json_object *rows)
{
	size_t count = json_object_array_length(rows);

	if (count > ROWS_SHOWN)
		json_object_array_del_idx(rows, ROWS_SHOWN, count - ROWS_SHOWN);
	json_put(object, key, rows);
	json_put_number(object, count_key, count);
}

static struct json_object *resident_parts_of(const struct footprint *footprint)
{
	struct json_object *array = json_object_new_array();

	for (enum footprint_part part = 0; part < FOOTPRINT_PARTS; part++) {
		if (!footprint->parts[part])
			continue;
		struct json_object *object = json_object_new_object();

		json_put_text(object, "label", footprint_part_name(part));
		json_put_number(object, "bytes", footprint->parts[part]);
		json_object_array_add(array, object);
	}
	return array;
}

struct json_object *html_data_of(const struct result *result, const struct report_style *style)
{
	struct html_data data = { result, page_open(NULL, result, style),
		                  .frames = json_object_new_array() };
	struct json_object *object = json_object_new_object();

	json_put_text(object, "verdict", verdict_name(result->verdict));
	json_put(object, "incomplete", json_of_gaps(result));
	json_put(object, "coverage", json_of_coverage(result));
	json_put(object, "summary", json_of_summary(&result->summary));
	json_put(object, "resident_parts", resident_parts_of(&result->summary.footprint));
	json_put(object, "budgets", budgets_of(result));
	json_put(object, "processes", processes_of(result));
	json_put_number(object, "process_count", result->process_count);
	put_rows(object, "suppressions", "suppression_count", json_of_suppressions(result));
	put_rows(object, "fixed", "fixed_count", json_of_fixed(result));
	json_put(object, "findings", html_findings(&data));
	json_put_number(object, "finding_count", result->findings.count);
	json_put(object, "profile", html_profile(&data));
	json_put(object, "call_trees", html_call_trees(&data));
	json_put(object, "frames", data.frames);
	id_map_free(&data.frame_index);
	page_close(&data.page);
	return object;
}
