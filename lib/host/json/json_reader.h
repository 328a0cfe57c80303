/* Reads a report's JSON with each value's type checked. An absent or null value is 0 or NULL. */
#pragma once

#include "host/analysis/result.h"
#include "host/util/failure.h"

#include <json-c/json.h>

/* The file as an object of a known schema, for the caller to put; or NULL. */
struct json_object *json_read_file(const char *path, struct failure *failure);

/* The first fault sticks, so that a reader checks once, with json_finish. */
struct json_reader {
	struct result *result;
	const char *bad_key;
};

void json_reject(struct json_reader *reader, const char *key);
bool json_finish(const struct json_reader *reader, const char *path, struct failure *failure);
struct json_object *json_member(struct json_reader *reader, struct json_object *object,
                                const char *key, enum json_type type);
struct json_object *json_required(struct json_reader *reader, struct json_object *object,
                                  const char *key, enum json_type type);
const char *json_text_at(struct json_reader *reader, struct json_object *object, const char *key);
uint64_t json_number_at(struct json_reader *reader, struct json_object *object, const char *key);
uint64_t json_parse_hex(struct json_reader *reader, const char *digits, const char *key);
uint64_t json_hex_at(struct json_reader *reader, struct json_object *object, const char *key);
size_t json_length_of(struct json_object *array);
const char *json_text_in(struct json_reader *reader, struct json_object *array, size_t index,
                         const char *key);
/* The value whose name stands at `key`; 0 if none does. */
unsigned json_choice_at(struct json_reader *reader, struct json_object *object, const char *key,
                        const char *(*name_of)(unsigned), unsigned count);
