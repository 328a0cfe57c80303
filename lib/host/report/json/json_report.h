/* The JSON report as json-c objects, for commands that add to it. See heaptrace-json(5). */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/json/json.h"

enum {
	REPORT_SCHEMA = 1
};

/* The whole of a judged result. "findings" is in the order of each finding's `index`. */
struct json_object *json_of_result(const struct result *result);

/* Each frame of one result as JSON, made at its first use. Starts zeroed. */
struct json_frames {
	ARRAY(struct json_object *) objects;
};

void json_frames_free(struct json_frames *frames);
struct json_object *json_of_stack(struct json_frames *frames, const struct stack *stack);
struct json_object *json_of_finding(struct json_frames *frames, const struct finding *finding);
/* Parts of a finding: from "kind" to "offset", and from "moment" to "watch_command". */
void json_put_finding_head(struct json_object *object, const struct finding *finding);
void json_put_error_details(struct json_object *object, const struct finding *finding);
/* Null for a leak that holds nothing. */
struct json_object *json_of_shape(const struct leak_shape *shape);
struct json_object *json_of_summary(const struct summary *summary);
struct json_object *json_of_process(const struct process_result *process);
struct json_object *json_of_rules(const struct result *result);
struct json_object *json_of_gaps(const struct result *result);
struct json_object *json_of_budgets(const struct result *result);
struct json_object *json_of_fixed(const struct result *result);
/* Adds "function", "file" and "line". `frame` may be NULL. */
void json_put_place(struct json_object *object, const struct frame *frame);

/* The numbers of a summary by their keys, ended by a NULL key. */
extern const struct summary_field {
	const char *key;
	size_t offset;
	bool needs_scan;
} summary_fields[];
