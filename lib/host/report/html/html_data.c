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

static struct json_object *new_frame(struct html_data *data, const struct frame *frame,
                                     bool with_line)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "name",
	         html_take_text(frame && frame->function
	                                ? page_function(&data->page, frame->function)
	                                : frame_label(frame)));
	if (frame && with_line && frame->function)
		json_put(object, "place", html_take_text(page_location(&data->page, frame)));
	else
		json_put(object, "place",
		         html_text(frame && frame->function && frame->module
		                           ? lbasename(frame->module)
		                           : ""));
	json_put_flag(object, "own", frame && frame->is_own);
	return object;
}

struct json_object *html_frame(struct html_data *data, const struct frame *frame, bool with_line)
{
	uint64_t *number = id_map_slot(&data->frame_index, (uintptr_t)frame + 1 + with_line);

	if (!*number) {
		html_append(data, data->frames, new_frame(data, frame, with_line));
		*number = json_object_array_length(data->frames);
	}
	return json_object_new_uint64(*number - 1);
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

static struct json_object *processes_of(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->processes.count && i < ROWS_SHOWN; i++) {
		const struct process_result *process = &result->processes.items[i];
		struct json_object *object = json_of_process(process);

		json_object_object_add(
			object, "command",
			html_take_text(shell_words((const char *const *)process->command,
		                                   (size_t)countargv(process->command))));
		json_object_array_add(array, object);
	}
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

struct json_object *html_data_of(const struct result *result, const struct report_style *style)
{
	struct html_data data = { result, page_open(NULL, result, style),
		                  .frames = json_object_new_array() };
	struct json_object *object = json_object_new_object();

	json_put_text(object, "verdict", verdict_name(result->verdict));
	json_put(object, "incomplete", json_of_gaps(result));
	json_put(object, "coverage", json_of_coverage(result));
	json_put(object, "summary", json_of_summary(&result->summary));
	json_put(object, "budgets", budgets_of(result));
	json_put(object, "processes", processes_of(result));
	json_put_number(object, "process_count", result->process_count);
	put_rows(object, "suppressions", "suppression_count", json_of_suppressions(result));
	put_rows(object, "fixed", "fixed_count", json_of_fixed(result));
	json_put(object, "findings", html_findings(&data));
	json_put_number(object, "finding_count", result->findings.count);
	json_put(object, "profile", html_profile(&data));
	json_put(object, "flames", html_flames(&data));
	json_put(object, "frames", data.frames);
	id_map_free(&data.frame_index);
	page_close(&data.page);
	return object;
}
