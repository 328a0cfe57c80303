/* The JSON report as json-c objects, for commands that add to it. See heaptrace-json(5). */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/json/json.h"
#include "host/load/report_schema.h"
#include "host/stacks/frame_json.h"

/* Lets a command add members of its own to each finding. */
struct json_finding_extras {
	void (*put)(const void *context, struct json_object *object, const struct finding *finding);
	const void *context;
};

/*
 * Prints all members of a judged result, with one finding in memory at a time, and leaves the
 * object open. `top` is as in struct report_style; `extras` may be NULL.
 */
void json_print_report(struct json_printer *printer, const struct result *result, uint64_t top,
                       const struct json_finding_extras *extras);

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
struct json_object *json_of_suppressions(const struct result *result);
struct json_object *json_of_gaps(const struct result *result);
struct json_object *json_of_coverage(const struct result *result);
struct json_object *json_of_budgets(const struct result *result);
struct json_object *json_of_fixed(const struct result *result);
