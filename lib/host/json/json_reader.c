#include "host/json/json_reader.h"

#include "host/util/memory.h"
#include "shared/base/number.h"

#include <ctype.h>
#include <inttypes.h>

struct json_object *json_value_at(const struct json_reader *reader, struct json_object *object,
                                  const char *key)
{
	struct member_cache *cache = reader->cache;

	for (size_t i = 0; cache && cache->object == object && i < CACHED_MEMBERS; i++) {
		struct cached_member *member =
			&cache->members[((uintptr_t)key / 4 + i) % CACHED_MEMBERS];

		if (!member->key)
			*member =
				(struct cached_member){ key, json_object_object_get(object, key) };
		if (member->key == key)
			return member->value;
	}
	return json_object_object_get(object, key);
}

void json_expect(struct json_reader *reader, const char *key, const char *expected)
{
	if (reader->bad_key)
		return;
	reader->bad_key = key;
	if (reader->problem)
		failure_set(reader->problem, "expected \"%s\" to be %s", key, expected);
}

void json_reject(struct json_reader *reader, const char *key)
{
	json_expect(reader, key, "valid");
}

struct json_object *json_member(struct json_reader *reader, struct json_object *object,
                                const char *key, enum json_type type)
{
	struct json_object *value = json_value_at(reader, object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	char *expected = xasprintf("of type %s", json_type_to_name(type));

	json_expect(reader, key, expected);
	free(expected);
	return NULL;
}

struct json_object *json_required(struct json_reader *reader, struct json_object *object,
                                  const char *key, enum json_type type)
{
	struct json_object *value = json_member(reader, object, key, type);

	if (!value)
		json_expect(reader, key, "present");
	return value;
}

const char *json_text_at(struct json_reader *reader, struct json_object *object, const char *key)
{
	return json_object_get_string(json_member(reader, object, key, json_type_string));
}

uint64_t json_number_at(struct json_reader *reader, struct json_object *object, const char *key)
{
	struct json_object *value = json_member(reader, object, key, json_type_int);

	if (json_object_get_int64(value) < 0)
		json_expect(reader, key, "0 or more");
	return json_object_get_uint64(value);
}

bool json_flag_at(struct json_reader *reader, struct json_object *object, const char *key)
{
	return json_object_get_boolean(json_member(reader, object, key, json_type_boolean));
}

/* Addresses come as texts, since jq and JavaScript round big numbers. */
static bool as_number(struct json_object *value, uint64_t *number)
{
	double real;

	switch (json_object_get_type(value)) {
	case json_type_string:
		return parse_count(json_object_get_string(value), number);
	case json_type_int:
		*number = json_object_get_uint64(value);
		return json_object_get_int64(value) >= 0;
	case json_type_double:
		real = json_object_get_double(value);
		*number = real >= 0 && real < 0x1p53 ? (uint64_t)real : 0;
		return (double)*number == real;
	default:
		return false;
	}
}

uint64_t json_lenient_number_at(struct json_reader *reader, struct json_object *object,
                                const char *key, uint64_t largest)
{
	struct json_object *value = json_value_at(reader, object, key);
	uint64_t number = 0;

	if (!value || (as_number(value, &number) && number <= largest))
		return number;
	char *expected = xasprintf("a whole number from 0 to %" PRIu64, largest);

	json_expect(reader, key, expected);
	free(expected);
	return 0;
}

size_t json_array_at(struct json_reader *reader, struct json_object *object, const char *key,
                     enum json_type type, struct json_object **array)
{
	*array = json_member(reader, object, key, json_type_array);
	size_t count = *array ? json_object_array_length(*array) : 0;

	for (size_t i = 0; i < count; i++) {
		if (!json_object_is_type(json_object_array_get_idx(*array, i), type)) {
			json_expect(reader, key,
			            type == json_type_string ? "an array of strings"
			                                     : "an array of objects");
			return 0;
		}
	}
	return count;
}

uint64_t json_parse_hex(struct json_reader *reader, const char *digits, const char *key)
{
	char *end = NULL;
	uint64_t value = digits ? strtoull(digits, &end, 16) : 0;

	if (digits && (*end || !isxdigit((unsigned char)*digits)))
		json_expect(reader, key, "hexadecimal");
	return value;
}

uint64_t json_hex_at(struct json_reader *reader, struct json_object *object, const char *key)
{
	return json_parse_hex(reader, json_text_at(reader, object, key), key);
}

size_t json_length_of(struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

const char *json_text_in(struct json_reader *reader, struct json_object *array, size_t index,
                         const char *key)
{
	struct json_object *value = json_object_array_get_idx(array, index);

	if (json_object_is_type(value, json_type_string))
		return json_object_get_string(value);
	json_reject(reader, key);
	return "";
}

unsigned json_choice_at(struct json_reader *reader, struct json_object *object, const char *key,
                        const char *(*name_of)(unsigned), unsigned count)
{
	const char *name = json_text_at(reader, object, key);

	for (unsigned value = 0; name && value < count; value++)
		if (strcmp(name, name_of(value)) == 0)
			return value;
	if (name)
		json_reject(reader, key);
	return 0;
}
