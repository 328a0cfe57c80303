/* Reads JSON with each value's type checked. An absent or null value is 0 or NULL. */
#pragma once

#include "host/util/failure.h"

#include <json-c/json.h>

enum {
	CACHED_MEMBERS = 64
};

/* Look-ups in an object that is read again and again, by the addresses of their keys. */
struct member_cache {
	struct json_object *object;
	struct cached_member {
		const char *key;
		struct json_object *value;
	} members[CACHED_MEMBERS];
};

/* Starts zeroed. The first fault sticks, so that a caller checks `bad_key` once, at the end. */
struct json_reader {
	const char *bad_key;
	struct failure *problem;    /* or NULL; is told what was expected at `bad_key` */
	struct member_cache *cache; /* or NULL; with one, all keys must be constants */
};

/* Of any type. */
struct json_object *json_value_at(const struct json_reader *reader, struct json_object *object,
                                  const char *key);

/* Notes a fault at the key, unless there was one before. `expected` completes "to be". */
void json_expect(struct json_reader *reader, const char *key, const char *expected);
/* The same, where there is no more to say than that it is wrong. */
void json_reject(struct json_reader *reader, const char *key);
struct json_object *json_member(struct json_reader *reader, struct json_object *object,
                                const char *key, enum json_type type);
struct json_object *json_required(struct json_reader *reader, struct json_object *object,
                                  const char *key, enum json_type type);
const char *json_text_at(struct json_reader *reader, struct json_object *object, const char *key);
uint64_t json_number_at(struct json_reader *reader, struct json_object *object, const char *key);
/* For what scripts write: also takes "0x1F", "31" and 31.0. */
uint64_t json_lenient_number_at(struct json_reader *reader, struct json_object *object,
                                const char *key, uint64_t largest);
bool json_flag_at(struct json_reader *reader, struct json_object *object, const char *key);
/* The length of an array of strings or of objects, as `type` says; sets `*array`. */
size_t json_array_at(struct json_reader *reader, struct json_object *object, const char *key,
                     enum json_type type, struct json_object **array);
uint64_t json_parse_hex(struct json_reader *reader, const char *digits, const char *key);
uint64_t json_hex_at(struct json_reader *reader, struct json_object *object, const char *key);
size_t json_length_of(struct json_object *array);
const char *json_text_in(struct json_reader *reader, struct json_object *array, size_t index,
                         const char *key);
/* The value whose name stands at `key`; 0 if none does. */
unsigned json_choice_at(struct json_reader *reader, struct json_object *object, const char *key,
                        const char *(*name_of)(unsigned), unsigned count);
