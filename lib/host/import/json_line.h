/* The members of one line of JSON. The first failure sticks; null counts as absent. */
#pragma once

#include "host/import/format.h"

#include <json-c/json.h>

struct json_line {
	struct importer *importer;
	struct json_object *object;
	bool failed;
	struct id_map *stacks, *frames; /* from the log's numbers to the trace's */
};

/* Says what was expected for the key, unless something has failed before. */
void line_reject(struct json_line *line, const char *key, const char *expected);
bool line_has(const struct json_line *line, const char *key);

/* These read from the line's object or one within it, and give 0 or NULL for an absent key. */
uint64_t get_number(struct json_line *line, struct json_object *object, const char *key,
                    uint64_t largest);
struct json_object *get_typed(struct json_line *line, struct json_object *object, const char *key,
                              enum json_type type);
const char *get_text(struct json_line *line, struct json_object *object, const char *key);

int64_t line_offset(struct json_line *line, const char *key);
bool line_flag(struct json_line *line, const char *key);
/* The index of the member's word among `count` names, or `absent`. */
unsigned line_choice(struct json_line *line, const char *key, const char *(*name)(unsigned),
                     unsigned count, unsigned absent);
/* The length of an array whose elements all have this type; sets `*array`. */
size_t get_array(struct json_line *line, struct json_object *object, const char *key,
                 enum json_type type, struct json_object **array);

/* 0 if the object names no module. */
uint32_t get_module(struct json_line *line, struct json_object *object);
/* Takes in "new_stacks". */
void line_define_stacks(struct json_line *line);
/* The stack that the member gives by its number or as an array of frames; else 0. */
uint32_t line_stack(struct json_line *line, const char *key);
/* A stack of one frame from "function", "file" and "line", or 0. */
uint32_t line_place(struct json_line *line);
