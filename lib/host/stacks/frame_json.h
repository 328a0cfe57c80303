/* A frame as JSON, for reports and dumps. */
#pragma once

#include "host/json/json.h"
#include "host/stacks/stack.h"

/* Adds "function", "file" and "line". `frame` may be NULL. */
void json_put_location(struct json_object *object, const struct frame *frame);
