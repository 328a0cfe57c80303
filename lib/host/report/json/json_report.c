#include "host/report/json/json_report.h"

#include "host/analysis/gate/gate.h"
#include "host/report/formats.h"
#include "host/report/json/profile_json.h"
#include "host/report/window_report.h"
#include "host/report/wording.h"

#define FIELD(name, needs_scan)                                                                    \
	{                                                                                          \
#name, offsetof(struct summary, name), needs_scan                                  \
	}

const struct summary_field summary_fields[] = {
	FIELD(allocations, false),
	FIELD(frees, false),
	FIELD(allocated_bytes, false),
	FIELD(peak_bytes, false),
	FIELD(unfreed_blocks, false),
	FIELD(unfreed_bytes, false),
	FIELD(lost_blocks, true),
	FIELD(lost_bytes, true),
	FIELD(errors, false),
	FIELD(suppressed_blocks, false),
	FIELD(suppressed_bytes, false),
	FIELD(page_guarded, false),
	{ 0 },
};

struct json_object *json_of_summary(const struct summary *summary)
{
	struct json_object *object = json_object_new_object();

	for (const struct summary_field *field = summary_fields; field->key; field++)
		json_put(object, field->key,
		         json_of_number(*(const uint64_t *)((const char *)summary + field->offset),
		                        summary->scanned || !field->needs_scan));
	return object;
}

void json_put_place(struct json_object *object, const struct frame *frame)
{
	json_put(object, "function", frame ? json_of_text(frame->function) : NULL);
	json_put(object, "file", frame ? json_of_text(frame->file) : NULL);
	json_put(object, "line", frame ? json_of_number(frame->line, frame->line) : NULL);
}

static struct json_object *new_frame_object(const struct frame *frame)
{
	struct json_object *object = json_object_new_object();

	json_put_place(object, frame);
	json_put(object, "module", json_of_text(frame->module));
	json_put(object, "symbol", json_of_text(frame->symbol));
	json_put(object, "path", json_of_text(frame->path));
	json_put(object, "address", json_of_address(frame->address));
	json_put(object, "line_hash", json_of_number(frame->line_hash, frame->line_hash));
	/* A frame stands in thousands of stacks: it is escaped once, and then copied. */
	json_freeze(object);
	return object;
}

struct json_object *json_of_stack(struct json_frames *frames, const struct stack *stack)
{
	struct json_object *array = json_object_new_array();

	for (; stack; stack = stack->caller) {
		while (frames->objects.count <= stack->frame->index)
			array_push(&frames->objects, NULL);
		struct json_object **object = &frames->objects.items[stack->frame->index];

		if (!*object)
			*object = new_frame_object(stack->frame);
		json_object_array_add(array, json_object_get(*object));
	}
	return array;
}

void json_frames_free(struct json_frames *frames)
{
	for (size_t i = 0; i < frames->objects.count; i++)
		json_object_put(frames->objects.items[i]);
	array_free(&frames->objects);
}

struct json_object *json_of_shape(const struct leak_shape *shape)
{
	if (!shape->link_count)
		return NULL;
	struct json_object *object = json_object_new_object();
	struct json_object *links = json_object_new_array();

	for (size_t i = 0; i < shape->link_count; i++) {
		struct json_object *link = json_object_new_object();

		json_put(link, "from", json_object_new_uint64(shape->links[i].from));
		json_put(link, "to", json_object_new_uint64(shape->links[i].to));
		json_object_array_add(links, link);
	}
	json_put(object, "count", json_object_new_uint64(shape->held_count));
	json_put(object, "bytes", json_object_new_uint64(shape->held_bytes));
	json_put(object, "rings", json_object_new_uint64(shape->rings));
	json_put(object, "root", json_object_new_uint64(shape->root));
	json_put(object, "links", links);
	return object;
}

static void put_leak_details(struct json_object *object, const struct finding *finding)
{
	struct json_object *holders = json_object_new_array();

	for (size_t i = 0; i < finding->holders.count; i++)
		json_object_array_add(holders, json_of_hash(finding->holders.items[i]->id));
	json_put(object, "indirect_count", json_object_new_uint64(finding->indirect_count));
	json_put(object, "indirect_bytes", json_object_new_uint64(finding->indirect_bytes));
	json_put(object, "held_by", holders);
	json_put(object, "holds", json_of_shape(&finding->shape));
}

void json_put_error_details(struct json_object *object, const struct finding *finding)
{
	const struct example *first = &finding->first;
	size_t kept = damaged_bytes_kept(finding);
	char digits[2 * ERROR_BYTES_KEPT + 1];
	char *watch = watch_command(finding);

	for (size_t i = 0; i < kept; i++)
		sprintf(digits + 2 * i, "%02x", first->bytes[i]);
	json_put(object, "moment", json_of_text(moment_name(first->moment)));
	json_put(object, "released_by",
	         first->moment == MOMENT_FREE ? json_of_text(call_name(first->released_by)) : NULL);
	json_put(object, "length", json_of_number(first->length, first->length));
	json_put(object, "damaged_bytes", kept ? json_of_text(digits) : NULL);
	json_put(object, "watch_command", json_of_text(watch));
	free(watch);
}

static struct json_object *json_of_injection(struct json_frames *frames,
                                             const struct injection *injection)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "request", json_object_new_uint64(injection->request));
	json_put(object, "command", json_of_text(injection->command));
	json_put(object, "stack", json_of_stack(frames, injection->stack));
	return object;
}

static void put_novelty(struct json_object *object, const struct finding *finding)
{
	json_put(object, "baseline", json_of_text(novelty_name(finding->novelty)));
	json_put(object, "baseline_count", json_object_new_uint64(finding->known_count));
	json_put(object, "baseline_bytes", json_object_new_uint64(finding->known_bytes));
}

void json_put_finding_head(struct json_object *object, const struct finding *finding)
{
	const struct example *first = &finding->first;

	json_put(object, "kind", json_object_new_string(finding_kind_name(finding->kind)));
	json_put(object, "gated", json_object_new_boolean(finding->gated));
	json_put(object, "fingerprint", json_of_hash(finding->fingerprint));
	json_put(object, "count", json_object_new_uint64(finding->count));
	json_put(object, "bytes", json_object_new_uint64(finding->bytes));
	json_put(object, "request", json_of_number(first->request, first->request));
	json_put(object, "address", json_of_address(first->address));
	json_put(object, "size", json_of_number(first->size, first->request));
	json_put(object, "offset", first->has_offset ? json_object_new_int64(first->offset) : NULL);
}

struct json_object *json_of_finding(struct json_frames *frames, const struct finding *finding)
{
	struct json_object *object = json_object_new_object();
	const struct example *first = &finding->first;
	const struct stack *own = stack_own_part(finding_stack(finding));
	char *description = describe_finding(finding);

	json_put_finding_head(object, finding);
	json_put_place(object, own ? own->frame : NULL);
	json_put(object, "description", json_of_text(description));
	json_put(object, "id", json_of_hash(finding->id));
	json_put(object, "advisory", json_object_new_boolean(finding->advisory));
	json_put(object, "command", json_of_text(first->command));
	json_put(object, "directory", json_of_text(first->directory));
	json_put(object, "allocated_by",
	         first->request ? json_of_text(call_name(first->allocated_by)) : NULL);
	if (finding->kind == FINDING_LEAK)
		put_leak_details(object, finding);
	else if (finding->kind < FINDING_HANG)
		json_put_error_details(object, finding);
	if (finding->novelty != NOVELTY_UNJUDGED)
		put_novelty(object, finding);
	if (first->injection.request)
		json_put(object, "failed_allocation", json_of_injection(frames, &first->injection));
	json_put(object, "stack", json_of_stack(frames, first->stack));
	json_put(object, "free_stack", json_of_stack(frames, first->free_stack));
	json_put(object, "detected_stack", json_of_stack(frames, first->detected_stack));
	free(description);
	return object;
}

struct json_object *json_of_process(const struct process_result *process)
{
	struct json_object *object = json_object_new_object();
	struct json_object *command = json_object_new_array();

	for (char **word = process->command; *word; word++)
		json_object_array_add(command, json_of_text(*word));
	json_put(object, "pid", json_of_number(process->pid, process->pid));
	json_put(object, "command", command);
	json_put(object, "mode", json_of_text(mode_name(process->mode)));
	json_put(object, "exit_status",
	         json_of_number((uint64_t)process->exit_status, process->exit_status >= 0));
	json_put(object, "gated", json_object_new_boolean(process->gated));
	json_put(object, "summary", json_of_summary(&process->summary));
	return object;
}

struct json_object *json_of_gaps(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->incomplete.count; i++)
		json_object_array_add(array, json_of_text(result->incomplete.items[i]));
	return array;
}

struct json_object *json_of_budgets(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		const struct budget *budget = &result->budgets[kind];

		if (!budget->is_set)
			continue;
		struct json_object *object = json_object_new_object();

		json_put(object, "name", json_of_text(budget_name(kind)));
		json_put(object, "limit", json_object_new_uint64(budget->limit));
		json_put(object, "actual", json_object_new_uint64(budget->actual));
		json_put(object, "exceeded", json_object_new_boolean(budget_exceeded(budget)));
		json_object_array_add(array, object);
	}
	return array;
}

struct json_object *json_of_rules(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->rules.count; i++) {
		const struct rule_use *use = &result->rules.items[i];
		struct json_object *object = json_object_new_object();

		json_put(object, "rule", json_of_text(use->name));
		json_put(object, "file", json_of_text(use->file));
		json_put(object, "line", json_object_new_uint64(use->line));
		json_put(object, "count", json_object_new_uint64(use->count));
		json_put(object, "bytes", json_object_new_uint64(use->bytes));
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *json_of_baseline_entry(const struct baseline_entry *entry)
{
	struct json_object *object = json_object_new_object();
	struct json_object *calls = json_object_new_array();

	for (const struct step *step = entry->path.steps;
	     step < entry->path.steps + entry->path.count; step++) {
		char *call =
			xasprintf("%.*s#%08x", (int)step->name_length, step->name, step->line_hash);

		json_object_array_add(calls, json_of_text(call));
		free(call);
	}
	json_put(object, "file", json_of_text(entry->file));
	json_put(object, "function", json_of_text(entry->function));
	json_put(object, "kind", json_of_text(finding_kind_name(entry->kind)));
	json_put(object, "count", json_object_new_uint64(entry->count));
	json_put(object, "bytes", json_object_new_uint64(entry->bytes));
	json_put(object, "fingerprint", json_of_hash(entry->fingerprint));
	json_put(object, "calls", calls);
	return object;
}

struct json_object *json_of_fixed(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->fixed.count; i++)
		json_object_array_add(array, json_of_baseline_entry(result->fixed.items[i]));
	return array;
}

/* All but the two long lists. */
static struct json_object *json_of_head(const struct result *result)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "schema", json_object_new_int(REPORT_SCHEMA));
	json_put(object, "verdict", json_of_text(verdict_name(result->verdict)));
	json_put(object, "incomplete", json_of_gaps(result));
	json_put(object, "summary", json_of_summary(&result->summary));
	json_put(object, "budgets", json_of_budgets(result));
	json_put(object, "suppressions", json_of_rules(result));
	json_put(object, "fixed", json_of_fixed(result));
	json_put(object, "process_count", json_object_new_uint64(result->process_count));
	return object;
}

struct json_object *json_of_result(const struct result *result)
{
	struct json_object *object = json_of_head(result);
	struct json_object *processes = json_object_new_array();
	struct json_object *findings = json_object_new_array();
	struct json_frames frames = { 0 };

	for (size_t i = 0; i < result->processes.count; i++)
		json_object_array_add(processes, json_of_process(&result->processes.items[i]));
	for (size_t i = 0; i < result->findings.count; i++)
		json_object_array_add(findings,
		                      json_of_finding(&frames, result->findings.items[i]));
	json_put(object, "processes", processes);
	json_put(object, "findings", findings);
	json_frames_free(&frames);
	return object;
}

/* Prints what json_of_result holds, with one finding in memory at a time. */
void write_json(FILE *out, const struct result *result, const struct report_style *style)
{
	struct json_printer printer = { .out = out };
	struct json_object *head = json_of_head(result);
	struct json_frames frames = { 0 };

	json_print_members(&printer, head);
	if (result->window)
		json_print_member(&printer, "window", json_of_window(&frames, result->window));
	if (style->top && result_has_profile(result))
		json_print_member(&printer, "profile",
		                  json_of_profile(&result->profile, style->top));
	json_begin_array(&printer, "processes");
	for (size_t i = 0; i < result->processes.count; i++)
		json_print_element(&printer, json_of_process(&result->processes.items[i]));
	json_end_array(&printer);
	json_begin_array(&printer, "findings");
	for (size_t i = 0; i < result->findings.count; i++)
		json_print_element(&printer, json_of_finding(&frames, result->findings.items[i]));
	json_end_array(&printer);
	json_print_end(&printer);
	json_frames_free(&frames);
}

void write_baseline(FILE *out, const struct result *result, const struct report_style *style)
{
	struct json_printer printer = { .out = out };
	struct baseline baseline = { 0 };

	(void)style;
	baseline_add_result(&baseline, result);
	json_print_member(&printer, "schema", json_object_new_int(REPORT_SCHEMA));
	json_begin_array(&printer, "baseline");
	for (size_t i = 0; i < baseline.entries.count; i++)
		json_print_element(&printer, json_of_baseline_entry(&baseline.entries.items[i]));
	json_end_array(&printer);
	json_print_end(&printer);
	baseline_free(&baseline);
}
