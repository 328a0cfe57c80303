#include "host/load/mask_report.h"

#include "host/json/json.h"
#include "host/trace/model.h"

/* A value of the wrong type is left for the report's reader to refuse. */
static size_t length_at(struct json_object *object, const char *key, struct json_object **array)
{
	*array = json_object_object_get(object, key);
	return json_object_is_type(*array, json_type_array) ? json_object_array_length(*array) : 0;
}

static void mask_line(const struct secrets *secrets, struct json_object *text)
{
	if (!json_object_is_type(text, json_type_string))
		return;
	char *masked = secrets_mask_line(secrets, json_object_get_string(text));

	json_object_set_string(text, masked);
	free(masked);
}

static void mask_process(const struct secrets *secrets, struct json_object *process, bool is_first)
{
	bool is_helper =
		!is_first && !json_object_get_boolean(json_object_object_get(process, "gated"));
	struct json_object *command;
	size_t count = length_at(process, "command", &command);
	text_array words = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct json_object *word = json_object_array_get_idx(command, i);

		if (!json_object_is_type(word, json_type_string)) {
			array_free(&words);
			return;
		}
		if (!i || !is_helper)
			array_push(&words, json_object_get_string(word));
	}
	if (words.count < count)
		array_push(&words, OMITTED_ARGUMENTS);
	char **masked = secrets_mask_command(secrets, words.items, words.count);

	if (count)
		json_object_object_add(process, "command",
		                       json_of_texts((const char *const *)masked, words.count));
	freeargv(masked);
	array_free(&words);
}

static void cut_text(struct json_object *text, size_t length, const char *ending)
{
	if (!json_object_is_type(text, json_type_string) ||
	    (size_t)json_object_get_string_len(text) <= length)
		return;
	char *cut = xasprintf("%.*s%s", (int)length, json_object_get_string(text), ending);

	json_object_set_string(text, cut);
	free(cut);
}

void mask_older_finding(const struct secrets *secrets, struct json_object *finding)
{
	struct json_object *command = json_object_object_get(finding, "command");

	if (command && json_object_get_boolean(json_object_object_get(finding, "advisory")))
		cut_text(command, strcspn(json_object_get_string(command), " "),
		         " " OMITTED_ARGUMENTS);
	mask_line(secrets, command);
	mask_line(secrets,
	          json_object_object_get(json_object_object_get(finding, "failed_allocation"),
	                                 "command"));
	cut_text(json_object_object_get(finding, "damaged_bytes"), 2 * (size_t)UNMASKED_ERROR_BYTES,
	         "");
}

void mask_older_report(const struct secrets *secrets, struct json_object *root)
{
	struct json_object *array;

	for (size_t i = length_at(root, "processes", &array); i--;)
		mask_process(secrets, json_object_array_get_idx(array, i), i == 0);
	for (size_t i = length_at(root, "incomplete", &array); i--;)
		mask_line(secrets, json_object_array_get_idx(array, i));
}
