#include "host/json/line_parser.h"

#include "host/util/hash.h"
#include "host/util/memory.h"

#include <stdbool.h>

#include <ctype.h>

enum {
	KEPT_TEMPLATES = 4096,
	LONGEST_TEMPLATE = 2048,
	MOST_MEMBERS = 32,
	MOST_DIGITS = 18 /* so many fit into an int64_t */
};

/* A member's number, or its text if that is a hexadecimal number. */
struct variable {
	const char *digits;
	size_t length, member;
};

/* A line with a 0 for each variable. */
struct outline {
	char text[LONGEST_TEMPLATE + sizeof(uint64_t)]; /* with zeros after its end, for hashing */
	size_t length, member_count, variable_count;
	struct variable variables[MOST_MEMBERS];
};

struct line_template {
	char *outline;
	struct json_object *object;
	struct json_object *members[MOST_MEMBERS];
	struct member_cache cache;
};

struct line_parser {
	struct json_tokener *tokener;
	struct member_cache *last_cache;
	struct line_template *templates[KEPT_TEMPLATES]; /* by their outlines' hashes */
};

struct line_parser *line_parser_new(void)
{
	struct line_parser *parser = xcalloc(1, sizeof *parser);

	parser->tokener = json_tokener_new();
	return parser;
}

static void free_template(struct line_template *template)
{
	if (!template)
		return;
	json_object_put(template->object);
	free(template->outline);
	free(template);
}

void line_parser_free(struct line_parser *parser)
{
	if (!parser)
		return;
	for (size_t i = 0; i < KEPT_TEMPLATES; i++)
		free_template(parser->templates[i]);
	json_tokener_free(parser->tokener);
	free(parser);
}

struct member_cache *line_parser_cache(const struct line_parser *parser)
{
	return parser->last_cache;
}

struct json_tokener *line_parser_tokener(const struct line_parser *parser)
{
	return parser->tokener;
}

static struct json_object *parse_with(struct json_tokener *tokener, int flags, const char *text)
{
	json_tokener_reset(tokener);
	json_tokener_set_flags(tokener, flags);
	return json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
}

/* When strict, json-c 0.18 refuses all but ASCII. So it judges a copy without such bytes. */
struct json_object *json_parse_strictly(struct json_tokener *tokener, int flags, const char *text)
{
	char *ascii = NULL;

	for (size_t i = 0; text[i]; i++) {
		if (isascii(text[i]))
			continue;
		ascii = ascii ? ascii : xstrdup(text);
		ascii[i] = '?';
	}
	struct json_object *value =
		parse_with(tokener, flags | JSON_TOKENER_STRICT, ascii ? ascii : text);

	if (value && ascii) {
		json_object_put(value);
		value = parse_with(tokener, flags, text);
	}
	free(ascii);
	return value;
}

static bool is_digit(char letter, bool is_hex)
{
	return (letter >= '0' && letter <= '9') || (is_hex && letter >= 'a' && letter <= 'f');
}

/* The variable that a member's value is, if any; else one without a length. */
static struct variable variable_at(const char *value, size_t member)
{
	bool is_hex = value[0] == '"' && value[1] == '0' && value[2] == 'x';
	struct variable variable = { value + is_hex, is_hex ? 2 : 0, member };

	while (is_digit(variable.digits[variable.length], is_hex))
		variable.length++;
	if (is_hex ? variable.digits[variable.length] != '"'
	           : variable.length > MOST_DIGITS || (*value == '0' && variable.length > 1))
		variable.length = 0;
	return variable;
}

/* False for a line with escapes, odd spacing or nested values, or too long. Whether it is sound
 * JSON is left to json-c. */
static bool find_outline(const char *line, struct outline *outline)
{
	size_t size = strlen(line) + 1;
	const char *copied = line;
	char *out = outline->text;

	if (size > LONGEST_TEMPLATE || memchr(line, '\\', size))
		return false;
	outline->member_count = outline->variable_count = 0;
	for (const char *at = line; (at = strchr(at, '"')) && (at = strchr(at + 1, '"'));) {
		if (*++at <= ' ')
			return false;
		if (*at != ':')
			continue;
		const char *value = at + 1 + (at[1] == ' ');

		if (outline->member_count == MOST_MEMBERS || *value == '[' || *value == '{')
			return false;
		struct variable variable = variable_at(value, outline->member_count++);

		if (!variable.length)
			continue;
		outline->variables[outline->variable_count++] = variable;
		out = mempcpy(out, copied, (size_t)(variable.digits - copied));
		out = mempcpy(out, "0x", variable.digits[-1] == '"' ? 2 : 1);
		copied = variable.digits + variable.length;
	}
	outline->length = (size_t)(stpcpy(out, copied) - outline->text);
	memset(outline->text + outline->length, 0, sizeof(uint64_t));
	return true;
}

/* Whether json-c found the same members: none nested, repeated, or with a fraction. */
static bool fill_members(struct line_template *template, const struct outline *outline)
{
	struct json_object_iter entry;
	size_t count = 0;

	if (!json_object_is_type(template->object, json_type_object) ||
	    (size_t)json_object_object_length(template->object) != outline->member_count)
		return false;
	json_object_object_foreachC(template->object, entry)
	{
		enum json_type type = json_object_get_type(entry.val);

		if (type == json_type_double || type == json_type_array || type == json_type_object)
			return false;
		template->members[count++] = entry.val;
	}
	return true;
}

static size_t place_of(const struct outline *outline)
{
	uint64_t sum = 0;
	uint64_t word;

	for (size_t at = 0; at < outline->length; at += sizeof word) {
		memcpy(&word, outline->text + at, sizeof word);
		sum = 31 * sum + word;
	}
	return hash_number(0, sum) % KEPT_TEMPLATES;
}

static struct line_template *template_of(struct line_parser *parser, const struct outline *outline)
{
	struct line_template **kept = &parser->templates[place_of(outline)];

	if (*kept && strcmp((*kept)->outline, outline->text) == 0)
		return *kept;
	free_template(*kept);
	struct line_template *template = *kept = xcalloc(1, sizeof *template);

	template->outline = xstrdup(outline->text);
	template->object = json_parse_strictly(parser->tokener, 0, outline->text);
	if (!fill_members(template, outline)) {
		json_object_put(template->object);
		template->object = NULL;
	}
	template->cache.object = template->object;
	return template;
}

struct json_object *line_parser_parse(struct line_parser *parser, const char *line)
{
	struct outline outline;
	struct line_template *template =
		find_outline(line, &outline) ? template_of(parser, &outline) : NULL;

	parser->last_cache = template && template->object ? &template->cache : NULL;
	if (!parser->last_cache)
		return json_parse_strictly(parser->tokener, 0, line);
	for (size_t i = 0; i < outline.variable_count; i++) {
		const struct variable *variable = &outline.variables[i];
		struct json_object *value = template->members[variable->member];
		int64_t number = 0;

		if (variable->digits[-1] == '"') {
			json_object_set_string_len(value, variable->digits, (int)variable->length);
			continue;
		}
		for (size_t j = 0; j < variable->length; j++)
			number = 10 * number + (variable->digits[j] - '0');
		json_object_set_int64(value, number);
	}
	return json_object_get(template->object);
}
