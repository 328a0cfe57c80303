#include "host/import/json_line.h"

#include "shared/base/number.h"

#include <inttypes.h>
#include <math.h>

void line_reject(struct json_line *line, const char *key, const char *expected)
{
	if (!line->failed)
		failure_set(&line->importer->problem, "expected \"%s\" to be %s", key, expected);
	line->failed = true;
}

bool line_has(const struct json_line *line, const char *key)
{
	return json_object_object_get(line->object, key);
}

/* Addresses come as texts, since jq and JavaScript round big numbers. */
static bool as_number(struct json_object *value, uint64_t *number)
{
	double real = json_object_get_double(value);

	switch (json_object_get_type(value)) {
	case json_type_string:
		return parse_count(json_object_get_string(value), number);
	case json_type_int:
		*number = json_object_get_uint64(value);
		return real >= 0;
	case json_type_double:
		*number = real >= 0 && real < 0x1p53 ? (uint64_t)real : 0;
		return (double)*number == real;
	default:
		return false;
	}
}

uint64_t get_number(struct json_line *line, struct json_object *object, const char *key,
                    uint64_t largest)
{
	struct json_object *value = json_object_object_get(object, key);
	uint64_t number = 0;

	if (!value || (as_number(value, &number) && number <= largest))
		return number;
	char *expected = xasprintf("a whole number from 0 to %" PRIu64, largest);

	line_reject(line, key, expected);
	free(expected);
	return 0;
}

int64_t line_offset(struct json_line *line, const char *key)
{
	struct json_object *value = json_object_object_get(line->object, key);
	const char *text = value ? json_object_get_string(value) : "0";
	char *end;
	double offset = strtod(text, &end);

	if (end > text && !*end && fabs(offset) <= (double)TRACE_MAX_BLOCK_SIZE &&
	    trunc(offset) == offset)
		return (int64_t)offset;
	line_reject(line, key, "a whole number between -2^48 and 2^48");
	return 0;
}

struct json_object *get_typed(struct json_line *line, struct json_object *object, const char *key,
                              enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	char *expected = xasprintf("of type %s", json_type_to_name(type));

	line_reject(line, key, expected);
	free(expected);
	return NULL;
}

const char *get_text(struct json_line *line, struct json_object *object, const char *key)
{
	return json_object_get_string(get_typed(line, object, key, json_type_string));
}

bool line_flag(struct json_line *line, const char *key)
{
	return json_object_get_boolean(get_typed(line, line->object, key, json_type_boolean));
}

unsigned line_choice(struct json_line *line, const char *key, const char *(*name)(unsigned),
                     unsigned count, unsigned absent)
{
	const char *word = get_text(line, line->object, key);

	for (unsigned i = 0; word && i < count; i++) {
		struct fields fields = { skip_blanks((char *)word), false };

		if (take_word(&fields, name(i)) && fields_are_used_up(&fields))
			return i;
	}
	if (!word && absent < count)
		return absent;
	char *expected = concat("one of ", name(0), NULL);

	for (unsigned i = 1; i < count; i++)
		expected = reconcat(expected, expected, ", ", name(i), NULL);
	line_reject(line, key, expected);
	free(expected);
	return 0;
}

size_t get_array(struct json_line *line, struct json_object *object, const char *key,
                 enum json_type type, struct json_object **array)
{
	*array = get_typed(line, object, key, json_type_array);
	size_t count = *array ? json_object_array_length(*array) : 0;

	for (size_t i = 0; i < count; i++) {
		if (!json_object_is_type(json_object_array_get_idx(*array, i), type)) {
			line_reject(line, key,
			            type == json_type_string ? "an array of strings"
			                                     : "an array of objects");
			return 0;
		}
	}
	return count;
}

uint32_t get_module(struct json_line *line, struct json_object *object)
{
	const char *path = get_text(line, object, "module");

	return path ? import_module(&line->importer->catalog, path,
	                            get_text(line, object, "build_id"))
	            : 0;
}

static struct trace_location get_location(struct json_line *line, struct json_object *object)
{
	struct trace_source source = {
		get_text(line, object, "file"),
		get_text(line, object, "path"),
		get_number(line, object, "file_size", UINT64_MAX),
		(uint32_t)get_number(line, object, "file_crc32", UINT32_MAX),
	};

	return (struct trace_location){
		get_text(line, object, "function"),
		get_text(line, object, "symbol"),
		source.name ? import_source(&line->importer->catalog, &source) : 0,
		(uint32_t)get_number(line, object, "line", UINT32_MAX),
		(uint32_t)get_number(line, object, "line_hash", UINT32_MAX),
	};
}

static uint32_t look_up(const struct id_map *map, uint64_t number)
{
	const uint64_t *id = number ? id_map_find(map, number) : NULL;

	return id ? (uint32_t)*id : 0;
}

/* 0 if it was defined in a line that a filter has dropped. */
static uint32_t get_frame(struct json_line *line, struct json_object *object)
{
	struct trace_location locations[TRACE_MAX_INLINE_DEPTH];
	struct trace_writer *writer = line->importer->catalog.writer;
	uint64_t number = get_number(line, object, "frame", UINT32_MAX);
	struct json_object *array;
	size_t count = get_array(line, object, "locations", json_type_object, &array);
	bool is_new;

	if (!array)
		return look_up(line->frames, number);
	if (count > COUNT_OF(locations)) {
		line_reject(line, "locations", "no longer than 256");
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		locations[i] = get_location(line, json_object_array_get_idx(array, i));
	uint32_t frame = trace_add_frame(writer, get_module(line, object),
	                                 get_number(line, object, "address", UINT64_MAX), &is_new);

	if (is_new && count)
		trace_add_locations(writer, frame, locations, count);
	if (number)
		*id_map_slot(line->frames, number) = frame;
	return frame;
}

void line_define_stacks(struct json_line *line)
{
	struct json_object *array;
	size_t count = get_array(line, line->object, "new_stacks", json_type_object, &array);

	for (size_t i = 0; i < count; i++) {
		struct json_object *object = json_object_array_get_idx(array, i);
		uint64_t number = get_number(line, object, "stack", UINT32_MAX);
		uint32_t caller =
			look_up(line->stacks, get_number(line, object, "caller", UINT32_MAX));
		uint32_t frame = get_frame(line, object);

		if (number)
			*id_map_slot(line->stacks, number) =
				frame ? trace_add_stack(line->importer->catalog.writer, frame,
			                                caller)
				      : 0;
	}
}

static uint32_t push_place(struct json_line *line, struct json_object *object, uint32_t caller)
{
	struct import_catalog *catalog = &line->importer->catalog;
	struct trace_location location = get_location(line, object);
	uint32_t module = get_module(line, object);

	if (!location.function && !location.source && !module)
		return caller;
	return trace_add_stack(catalog->writer, import_bare_frame(catalog, module, &location),
	                       caller);
}

uint32_t line_stack(struct json_line *line, const char *key)
{
	struct json_object *array = json_object_object_get(line->object, key);
	uint32_t stack = 0;

	if (!json_object_is_type(array, json_type_array))
		return look_up(line->stacks, get_number(line, line->object, key, UINT32_MAX));
	for (size_t i = get_array(line, line->object, key, json_type_object, &array); i--;)
		stack = push_place(line, json_object_array_get_idx(array, i), stack);
	return stack;
}

uint32_t line_place(struct json_line *line)
{
	return push_place(line, line->object, 0);
}
