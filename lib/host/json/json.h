/* Building and printing JSON, for every format that is made of it. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdio.h>

/* Calls take over the values given. `key` must outlive the object, and not be in it yet. */
void json_put(struct json_object *object, const char *key, struct json_object *value);
/* As json_put, for each type. A NULL text gives null. */
void json_put_text(struct json_object *object, const char *key, const char *bytes);
void json_put_number(struct json_object *object, const char *key, uint64_t number);
void json_put_flag(struct json_object *object, const char *key, bool flag);
/* These leave the key out for NULL and for 0. */
void json_put_text_if_set(struct json_object *object, const char *key, const char *bytes);
void json_put_number_if_set(struct json_object *object, const char *key, uint64_t number);

struct json_object *json_of_texts(const char *const *texts, size_t count);
/* Any bytes, as valid UTF-8; NULL gives null. */
struct json_object *json_of_text(const char *bytes);
/* Sixteen hexadecimal digits. */
struct json_object *json_of_hash(uint64_t hash);
/* "0x7f3a00001230"; 0 gives null. */
struct json_object *json_of_address(uint64_t address);
/* Null unless `is_known`. */
struct json_object *json_of_number(uint64_t number, bool is_known);

/* Prints an object piece by piece: a line for each member, and for each element of its arrays. */
struct json_printer {
	FILE *out;
	size_t members, elements;
};

void json_print_member(struct json_printer *printer, const char *key, struct json_object *value);
void json_print_members(struct json_printer *printer, struct json_object *object);
void json_begin_array(struct json_printer *printer, const char *key);
void json_print_element(struct json_printer *printer, struct json_object *value);
void json_end_array(struct json_printer *printer);
void json_print_end(struct json_printer *printer);
/* A whole object in that layout. Takes it over. */
void json_print(FILE *out, struct json_object *object);
/* On one line. Valid until the value changes or goes. */
const char *json_line(struct json_object *value);
/* Takes the value over, and gives one that prints the same but holds only that text. */
struct json_object *json_frozen(struct json_object *value);
