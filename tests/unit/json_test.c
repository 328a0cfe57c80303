/* The short cuts around json-c must read every text as json-c itself does. */
#include "support/random.h"
#include "support/shell.h"

#include "host/json/json_file.h"
#include "host/json/line_parser.h"

#include <stdio.h>

enum {
	TEXT_SIZE = 400
};

/* Replaces, inserts or deletes a few characters. */
static void mutate(uint64_t *seed, const char *original, char text[TEXT_SIZE])
{
	static const char characters[] = "0123456789\"\"\\{}[],: x.e-/*\n";

	snprintf(text, TEXT_SIZE, "%s", original);
	for (uint64_t edits = random_below(seed, 3); edits--;) {
		char *at = text + 1 + random_below(seed, strlen(text) - 1);
		uint64_t kind = random_below(seed, 3);

		if (kind == 0)
			memmove(at, at + 1, strlen(at));
		if (kind == 1)
			memmove(at + 1, at, strlen(at) + 1);
		if (kind != 0)
			*at = characters[random_below(seed, sizeof characters - 1)];
	}
}

/* NULL unless the text is one value and no more. */
static struct json_object *parse_plainly(const char *text, int flags)
{
	struct json_tokener *tokener = json_tokener_new();

	json_tokener_set_flags(tokener, flags);
	struct json_object *value = json_tokener_parse_ex(tokener, text, (int)strlen(text));

	if (value && json_tokener_get_parse_end(tokener) < strlen(text)) {
		json_object_put(value);
		value = NULL;
	}
	json_tokener_free(tokener);
	return value;
}

static void expect_same(struct json_object *found, struct json_object *expected, const char *text)
{
	if (!json_object_equal(found, expected))
		fail_msg("%s was read as %s", text, json_object_to_json_string(found));
	json_object_put(expected);
}

static void lines_that_share_an_object_keep_their_own_values(void **state)
{
	static const char *const lines[] = {
		"{\"a\":\"free\",\"b\":12,\"c\":\"0x7f10\",\"d\":null,\"e\":\":1\",\"f\":0}",
		"{\"a\": 999999999999999999, \"b\": true, \"a1\": 3}",
		"{\"a\":1,\"b\":[{\"a\":2}],\"c\" :4}",
	};
	struct line_parser *parser = line_parser_new();
	char text[TEXT_SIZE];
	uint64_t seed = 1;

	(void)state;
	for (size_t i = 0; i < 60000; i++) {
		mutate(&seed, lines[i % COUNT_OF(lines)], text);
		struct json_object *value = line_parser_parse(parser, text);

		expect_same(value, parse_plainly(text, JSON_TOKENER_STRICT), text);
		json_object_put(value);
	}
	line_parser_free(parser);
}

/* With its long array filled in again; NULL if any of it is refused. */
static struct json_object *read_in_parts(void)
{
	static const char *const keys[] = { "list", NULL };
	struct failure failure;
	struct json_file file;
	bool ok = json_file_open(&file, "file.json", keys, &failure);
	struct json_object *list = json_object_object_get(file.root, "list");

	for (size_t i = 0; ok && i < file.elements.count; i++) {
		struct json_object *element;

		ok = json_file_element(&file, i, &element, &failure);
		if (ok)
			json_object_array_add(list, element);
	}
	struct json_object *root = ok ? json_object_get(file.root) : NULL;

	json_file_close(&file);
	return root;
}

static void a_file_read_in_parts_is_the_same(void **state)
{
	static const char original[] =
		"{\"a\": {\"list\": [1]}, /* ], */ \"list\": [ // \"first\n"
		"{\"b\": \"]\\\"}\", \"c\": [{}, []]}, 12, 'x]', {\"d\": 1} /* , */ ,\n], \"e\": [2]}\n";
	char text[TEXT_SIZE];
	uint64_t seed = 1;
	size_t accepted = 0;

	(void)state;
	for (size_t i = 0; i < 3000; i++) {
		mutate(&seed, original, text);
		write_file("file.json", text);
		struct json_object *root = read_in_parts();

		accepted += root != NULL;
		expect_same(root, parse_plainly(text, 0), text);
		json_object_put(root);
	}
	assert_in_range(accepted, 1000, 2900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_that_share_an_object_keep_their_own_values),
		scratch_test(a_file_read_in_parts_is_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
