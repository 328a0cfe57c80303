#include "host/import/json_line.h"

#include <math.h>

bool line_has(const struct json_line *line, const char *key)
{
	return json_value_at(&line->reader, line->object, key);
}

int64_t line_offset(struct json_line *line, const char *key)
{
	struct json_object *value = json_value_at(&line->reader, line->object, key);
	const char *text = value ? json_object_get_string(value) : "0";
	char *end;
	double offset = strtod(text, &end);

	if (end > text && !*end && fabs(offset) <= (double)TRACE_MAX_BLOCK_SIZE &&
	    trunc(offset) == offset)
		return (int64_t)offset;
	json_expect(&line->reader, key, "a whole number between -2^48 and 2^48");
	return 0;
}

bool line_flag(struct json_line *line, const char *key)
{
	return json_flag_at(&line->reader, line->object, key);
}

unsigned line_choice(struct json_line *line, const char *key, const char *(*name)(unsigned),
                     unsigned count, unsigned absent)
{
	const char *word = json_text_at(&line->reader, line->object, key);

	for (unsigned i = 0; word && i < count; i++)
		if (*word == *name(i) && strcmp(word, name(i)) == 0)
			return i;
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
	json_expect(&line->reader, key, expected);
	free(expected);
	return 0;
}

uint32_t get_module(struct json_line *line, struct json_object *object)
{
	const char *path = json_text_at(&line->reader, object, "module");

	return path ? import_module(&line->importer->catalog, path,
	                            json_text_at(&line->reader, object, "build_id"))
	            : 0;
}

static struct trace_location get_location(struct json_line *line, struct json_object *object)
{
	struct trace_source source = {
		json_text_at(&line->reader, object, "file"),
		json_text_at(&line->reader, object, "path"),
		json_lenient_number_at(&line->reader, object, "file_size", UINT64_MAX),
		(uint32_t)json_lenient_number_at(&line->reader, object, "file_crc32", UINT32_MAX),
	};

	return (struct trace_location){
		json_text_at(&line->reader, object, "function"),
		json_text_at(&line->reader, object, "symbol"),
		source.name ? import_source(&line->importer->catalog, &source) : 0,
		(uint32_t)json_lenient_number_at(&line->reader, object, "line", UINT32_MAX),
		(uint32_t)json_lenient_number_at(&line->reader, object, "line_hash", UINT32_MAX),
		(uint32_t)json_lenient_number_at(&line->reader, object, "statement_hash",
		                                 UINT32_MAX),
		json_flag_at(&line->reader, object, "cloned"),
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
	uint64_t number = json_lenient_number_at(&line->reader, object, "frame", UINT32_MAX);
	struct json_object *array;
	size_t count = json_array_at(&line->reader, object, "locations", json_type_object, &array);
	bool is_new;

	if (!array)
		return look_up(line->frames, number);
	if (count > COUNT_OF(locations)) {
		json_expect(&line->reader, "locations", "no longer than 256");
		return 0;
	}
	for (size_t i = 0; i < count; i++)
		locations[i] = get_location(line, json_object_array_get_idx(array, i));
	uint32_t frame = trace_add_frame(
		writer, get_module(line, object),
		json_lenient_number_at(&line->reader, object, "address", UINT64_MAX), &is_new);

	if (is_new && count)
		trace_add_locations(writer, frame, locations, count);
	if (number)
		*id_map_slot(line->frames, number) = frame;
	return frame;
}

void line_define_stacks(struct json_line *line)
{
	struct json_object *array;
	size_t count =
		json_array_at(&line->reader, line->object, "new_stacks", json_type_object, &array);

	for (size_t i = 0; i < count; i++) {
		struct json_object *object = json_object_array_get_idx(array, i);
		uint64_t number =
			json_lenient_number_at(&line->reader, object, "stack", UINT32_MAX);
		uint32_t caller =
			look_up(line->stacks, json_lenient_number_at(&line->reader, object,
		                                                     "caller", UINT32_MAX));
		uint32_t frame = get_frame(line, object);

		if (number)
			*id_map_slot(line->stacks, number) =
				frame ? trace_add_stack(line->importer->catalog.writer, frame,
			                                caller)
				      : 0;
	}
}

static uint32_t push_source_line(struct json_line *line, struct json_object *object,
                                 uint32_t caller)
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
	struct json_object *array = json_value_at(&line->reader, line->object, key);
	uint32_t stack = 0;

	if (!json_object_is_type(array, json_type_array))
		return look_up(line->stacks, json_lenient_number_at(&line->reader, line->object,
		                                                    key, UINT32_MAX));
	for (size_t i = json_array_at(&line->reader, line->object, key, json_type_object, &array);
	     i--;)
		stack = push_source_line(line, json_object_array_get_idx(array, i), stack);
	return stack;
}

uint32_t line_single_frame(struct json_line *line)
{
	bool has_frame =
		line_has(line, "function") || line_has(line, "file") || line_has(line, "module");

	return has_frame ? push_source_line(line, line->object, 0) : 0;
}
