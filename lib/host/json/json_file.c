#include "host/json/json_file.h"

#include "host/util/text.h"
#include "host/util/text_file.h"

#include <errno.h>

enum {
	MAX_JSON_SIZE = 1 << 30
};

/* json-c takes comments, which people write in baselines. */
static const char *past_blanks(const char *at)
{
	for (;;) {
		at += strspn(at, " \t\r\n");
		const char *end = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;

		if (end)
			at = end + 2;
		else if (starts_with(at, "//"))
			at = strchrnul(at, '\n');
		else
			return at;
	}
}

static const char *past_string(const char *at)
{
	const char stops[] = { *at, '\\', '\0' };

	for (at++; *(at += strcspn(at, stops)) == '\\';)
		at += at[1] ? 2 : 1;
	return at + (*at != '\0');
}

/* The comma, colon or bracket that ends the value or key at `at`. json-c will judge the rest. */
static const char *end_of_item(const char *at)
{
	size_t depth = 0;

	while (*(at += strcspn(at, depth ? "\"'/{}[]" : "\"'/{}[],:"))) {
		if (*at == '"' || *at == '\'') {
			at = past_string(at);
		} else if (*at == '/') {
			const char *end = past_blanks(at);

			/* A stray slash, or a comment without an end. */
			if (end == at)
				return at + strlen(at);
			at = end;
		} else if (*at == '{' || *at == '[') {
			depth++;
			at++;
		} else if (depth) {
			depth--;
			at++;
		} else {
			break;
		}
	}
	return at;
}

static bool is_one_of(const char *quoted, const char *const *keys)
{
	for (; *keys; keys++)
		if (*quoted && starts_with(quoted + 1, *keys) &&
		    quoted[1 + strlen(*keys)] == *quoted)
			return true;
	return false;
}

/* The long array's opening bracket, or NULL. */
static const char *find_array(const char *object, const char *const *keys)
{
	const char *at = object;

	do {
		const char *key = past_blanks(at + 1);

		at = end_of_item(key);
		if (*at != ':')
			break;
		at = past_blanks(at + 1);
		if (*at == '[' && is_one_of(key, keys))
			return at;
		at = end_of_item(at);
	} while (*at == ',');
	return NULL;
}

/* Notes each element that a comma or the closing bracket ends, and returns what follows them. */
static const char *find_elements(struct json_file *file, const char *array)
{
	const char *element = past_blanks(array + 1);

	for (;;) {
		const char *end = end_of_item(element);

		if (end == element || (*end != ',' && *end != ']'))
			return element;
		array_push(&file->elements, element);
		if (*end == ']')
			return end;
		element = past_blanks(end + 1);
	}
}

unsigned json_file_line(const struct json_file *file, const char *place)
{
	unsigned line = 1;

	for (const char *at = file->text; at < place; at++)
		line += *at == '\n';
	return line;
}

/* Judges what the tokener made of the text at `start`, after which one of `followers` must come. */
static bool check_parsed(struct json_file *file, const char *start, const char *followers,
                         struct failure *failure)
{
	enum json_tokener_error error = json_tokener_get_error(file->tokener);
	const char *end = start + strnlen(start, json_tokener_get_parse_end(file->tokener));

	if (error == json_tokener_success && strchr(followers, *past_blanks(end)))
		return true;
	if (error == json_tokener_continue)
		error = json_tokener_error_parse_eof;
	const char *problem = *followers ? json_tokener_error_desc(json_tokener_error_parse_array)
	                                 : "more follows its end";

	return failure_set(failure, "%s:%u: not valid JSON: %s", file->path,
	                   json_file_line(file, end),
	                   error ? json_tokener_error_desc(error) : problem);
}

bool json_file_open(struct json_file *file, const char *path, const char *const *keys,
                    struct failure *failure)
{
	*file = (struct json_file){ path, .text = text_file_read(path, MAX_JSON_SIZE, failure) };
	if (!file->text && errno != EILSEQ)
		return false;
	const char *rest = file->text ? file->text + strspn(file->text, " \t\r\n") : "";

	if (*rest != '{')
		return failure_set(
			failure, "%s is not a trace, nor a JSON report or baseline in UTF-8", path);
	const char *array = find_array(rest, keys);

	file->tokener = json_tokener_new();
	if (array) {
		json_tokener_parse_ex(file->tokener, rest, (int)(array + 1 - rest));
		if (json_tokener_get_error(file->tokener) != json_tokener_continue)
			return check_parsed(file, rest, "", failure);
		rest = find_elements(file, array);
	}
	/* Given the final NUL inside a comment, json-c would return whatever it was at. */
	file->root = json_tokener_parse_ex(file->tokener, rest, (int)strlen(rest));
	return check_parsed(file, rest, "", failure);
}

bool json_file_element(struct json_file *file, size_t index, struct json_object **element,
                       struct failure *failure)
{
	const char *start = file->elements.items[index];

	json_tokener_reset(file->tokener);
	*element = json_tokener_parse_ex(file->tokener, start, MAX_JSON_SIZE);
	if (check_parsed(file, start, ",]", failure))
		return true;
	json_object_put(*element);
	return false;
}

void json_file_close(struct json_file *file)
{
	if (file->tokener)
		json_tokener_free(file->tokener);
	json_object_put(file->root);
	array_free(&file->elements);
	free(file->text);
}
