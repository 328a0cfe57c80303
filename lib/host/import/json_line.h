/* The members of one line of JSON. The first failure sticks; null counts as absent. */
#pragma once

#include "host/import/format.h"
#include "host/json/json_reader.h"

struct json_line {
	struct importer *importer;
	struct json_object *object;
	struct json_reader reader;
	struct id_map *stacks, *frames; /* from the log's numbers to the trace's */
};

bool line_has(const struct json_line *line, const char *key);

int64_t line_offset(struct json_line *line, const char *key);
bool line_flag(struct json_line *line, const char *key);
/* The index of the member's word among `count` names, or `absent`. */
unsigned line_choice(struct json_line *line, const char *key, const char *(*name)(unsigned),
                     unsigned count, unsigned absent);

/* 0 if the object names no module. */
uint32_t get_module(struct json_line *line, struct json_object *object);
/* Takes in "new_stacks". */
void line_define_stacks(struct json_line *line);
/* The stack that the member gives by its number or as an array of frames; else 0. */
uint32_t line_stack(struct json_line *line, const char *key);
/* A stack of one frame from "function", "file" and "line", or 0. */
uint32_t line_single_frame(struct json_line *line);
