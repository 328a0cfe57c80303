/*
 * A JSON object in a file, of which one member is a long array. As json-c objects that would take
 * ten times its size, so its elements are parsed one at a time.
 */
#pragma once

#include "host/util/failure.h"
#include "host/util/memory.h"

#include <json-c/json.h>

struct json_file {
	const char *path;
	struct json_object *root;     /* in which the long array is empty */
	ARRAY(const char *) elements; /* where each begins in `text` */
	char *text;
	struct json_tokener *tokener;
};

/*
 * The long array is the first member that has one of `keys`, which end with NULL. `path` must last.
 * Close the file also after a failure.
 */
bool json_file_open(struct json_file *file, const char *path, const char *const *keys,
                    struct failure *failure);
/* Sets `*element`, for the caller to put. False if it is not valid JSON. */
bool json_file_element(struct json_file *file, size_t index, struct json_object **element,
                       struct failure *failure);
unsigned json_file_line(const struct json_file *file, const char *place);
void json_file_close(struct json_file *file);
