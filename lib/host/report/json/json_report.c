#include "host/report/json/json_report.h"

#include "host/analysis/gate/gate.h"
#include "host/analysis/window.h"
#include "host/report/formats.h"
#include "host/report/json/profile_json.h"
#include "host/report/wording.h"
#include "host/stacks/site.h"
#include "host/trace/footprint.h"
#include "host/trace/names.h"

static struct json_object *json_of_resident_parts(const struct footprint *footprint)
{
	if (!footprint_sum_of_parts(footprint))
		return NULL;
	struct json_object *object = json_object_new_object();

	json_put_number(object, "bytes", footprint_sum_of_parts(footprint));
	for (size_t i = 0; i < FOOTPRINT_PARTS; i++)
		json_put_number(object, footprint_part_keys[i], footprint->parts[i]);
	return object;
}

/* A trace without samples may be from a recorder that saw no mappings either. */
static void put_footprint(struct json_object *object, const struct footprint *footprint)
{
	uint64_t mapped = footprint->peak_mapped_bytes;
	uint64_t resident = footprint->peak_rss_bytes;

	json_put(object, "peak_mapped_bytes", json_of_number(mapped, mapped || resident));
	json_put(object, "peak_rss_bytes", json_of_number(resident, resident));
	json_put(object, "resident", json_of_resident_parts(footprint));
}

struct json_object *json_of_summary(const struct summary *summary)
{
	struct json_object *object = json_object_new_object();
	bool knows_losses =
		summary->scanned || (summary->ended_by_exec && !summary->ended_otherwise);

	for (const struct summary_field *field = summary_fields; field->key; field++)
		json_put(object, field->key,
		         json_of_number(*(const uint64_t *)((const char *)summary + field->offset),
		                        knows_losses || !field->needs_scan));
	put_footprint(object, &summary->footprint);
	return object;
}

static struct json_object *new_frame_object(const struct frame *frame)
{
	struct json_object *object = json_object_new_object();

	json_put_location(object, frame);
	json_put_text(object, "module", frame->module);
	json_put_text(object, "symbol", frame->symbol);
	json_put_text(object, "path", frame->path);
	json_put(object, "address", json_of_address(frame->address));
	json_put(object, "line_hash", json_of_number(frame->line_hash, frame->line_hash));
	json_put_number_if_set(object, "statement_hash", frame->statement_hash);
	if (frame->is_inlined)
		json_put_flag(object, "inlined", true);
	if (frame->is_clone)
		json_put_flag(object, "cloned", true);
	if (frame->is_in_working_folder)
		json_put_flag(object, "in_working_folder", true);
	/* A frame stands in thousands of stacks: it is escaped once, and then copied. */
	return json_frozen(object);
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

		json_put_number(link, "from", shape->links[i].from);
		json_put_number(link, "to", shape->links[i].to);
		json_object_array_add(links, link);
	}
	json_put_number(object, "count", shape->held_count);
	json_put_number(object, "bytes", shape->held_bytes);
	json_put_number(object, "rings", shape->rings);
	json_put_number(object, "root", shape->root);
	json_put(object, "links", links);
	return object;
}

static void put_leak_details(struct json_object *object, const struct finding *finding)
{
	struct json_object *holders = json_object_new_array();

	for (size_t i = 0; i < finding->holders.count; i++)
		json_object_array_add(holders, json_of_hash(finding->holders.items[i]->id));
	json_put_number(object, "indirect_count", finding->indirect_count);
	json_put_number(object, "indirect_bytes", finding->indirect_bytes);
	json_put(object, "held_by", holders);
	json_put(object, "holds", json_of_shape(&finding->shape));
}

/* A heap error without this key is from release 0.1. */
static void put_culprit(struct json_object *object, struct path_call culprit)
{
	char *name = culprit.name ? xstrndup(culprit.name, culprit.name_length) : NULL;

	json_put_text(object, "culprit", name);
	free(name);
}

void json_put_error_details(struct json_object *object, const struct finding *finding)
{
	const struct example *first = &finding->first;
	size_t kept = damaged_bytes_kept(finding);
	char digits[2 * ERROR_BYTES_KEPT + 1];
	char *watch = watch_command(finding);

	for (size_t i = 0; i < kept; i++)
		sprintf(digits + 2 * i, "%02x", first->bytes[i]);
	json_put_text(object, "moment", moment_name(first->moment));
	json_put(object, "released_by",
	         first->moment == MOMENT_FREE ? json_of_text(call_name(first->released_by)) : NULL);
	if (first->is_read)
		json_put_flag(object, "is_read", true);
	json_put(object, "length", json_of_number(first->length, first->length));
	json_put(object, "damaged_bytes", kept ? json_of_text(digits) : NULL);
	json_put_text(object, "watch_command", watch);
	free(watch);
}

static struct json_object *json_of_injection(struct json_frames *frames,
                                             const struct injection *injection)
{
	struct json_object *object = json_object_new_object();

	json_put_number(object, "request", injection->request);
	json_put_text(object, "command", injection->command);
	json_put(object, "stack", json_of_stack(frames, injection->stack));
	return object;
}

static void put_novelty(struct json_object *object, const struct finding *finding)
{
	json_put_text(object, "baseline", novelty_name(finding->novelty));
	json_put_number(object, "baseline_count", finding->known_count);
	json_put_number(object, "baseline_bytes", finding->known_bytes);
}

static void put_names(struct json_object *object, const char *key, const char *more_key,
                      const struct name_list *list)
{
	json_put(object, key, json_of_texts(list->names, list->count));
	if (list->has_more)
		json_put_flag(object, more_key, true);
}

void json_put_finding_head(struct json_object *object, const struct finding *finding)
{
	const struct example *first = &finding->first;

	json_put(object, "kind", json_object_new_string(finding_kind_name(finding->kind)));
	json_put_flag(object, "gated", finding->gated);
	json_put(object, "fingerprint", json_of_hash(finding->fingerprint));
	json_put_number(object, "count", finding->count);
	json_put_number(object, "bytes", finding->bytes);
	json_put(object, "request", json_of_number(first->request, first->request));
	json_put(object, "address", json_of_address(first->address));
	json_put(object, "size", json_of_number(first->size, first->request));
	json_put(object, "offset", first->has_offset ? json_object_new_int64(first->offset) : NULL);
}

struct json_object *json_of_finding(struct json_frames *frames, const struct finding *finding)
{
	struct json_object *object = json_object_new_object();
	const struct example *first = &finding->first;
	char *description = describe_finding(finding);

	json_put_finding_head(object, finding);
	json_put_location(object, stack_site(finding_stack(finding)));
	json_put_text(object, "description", description);
	json_put(object, "id", json_of_hash(finding->id));
	json_put_flag(object, "advisory", finding->advisory);
	json_put_text(object, "command", first->command);
	json_put_text(object, "directory", first->directory);
	if (finding->expected_death)
		json_put_flag(object, "expected_death", true);
	put_names(object, "tests", "more_tests", &finding->tests);
	put_names(object, "labels", "more_labels", &finding->labels);
	json_put_text(object, "rerun_command", first->rerun);
	json_put(object, "allocated_by",
	         first->request ? json_of_text(call_name(first->allocated_by)) : NULL);
	if (finding->kind == FINDING_LEAK)
		put_leak_details(object, finding);
	else if (kind_is_heap_error(finding->kind) || finding->kind == FINDING_CRASH)
		json_put_error_details(object, finding);
	if (kind_is_heap_error(finding->kind) && !first->predates_culprits)
		put_culprit(object, culprit_call(finding_culprit_frame(finding)));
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
	struct json_object *command = json_of_texts((const char *const *)process->command,
	                                            (size_t)countargv(process->command));

	json_put(object, "pid", json_of_number(process->pid, process->pid));
	json_put(object, "command", command);
	json_put_text(object, "mode", mode_name(process->mode));
	json_put_text(object, "accesses", access_check_name(process->accesses));
	json_put(object, "exit_status",
	         json_of_number((uint64_t)process->exit_status, process->exit_status >= 0));
	json_put_flag(object, "gated", process->gated);
	if (process->expected_death)
		json_put_flag(object, "expected_death", true);
	if (process->unrecorded)
		json_put_flag(object, "unrecorded", true);
	json_put(object, "summary", json_of_summary(&process->summary));
	return object;
}

struct json_object *json_of_gaps(const struct result *result)
{
	return json_of_texts(result->incomplete.items, result->incomplete.count);
}

struct json_object *json_of_coverage(const struct result *result)
{
	const struct coverage *coverage = &result->coverage;
	struct json_object *object = json_object_new_object();
	char *checked = describe_checked(result);

	json_put_text(object, "checked", checked);
	json_put(object, "unchecked",
	         json_of_texts((const char *const *)coverage->unchecked.items,
	                       coverage->unchecked.count));
	json_put_number(object, "accesses_checked", coverage->accesses_checked);
	json_put_number(object, "guards_only", coverage->guards_only);
	json_put_number(object, "log_only", coverage->log_only);
	free(checked);
	return object;
}

struct json_object *json_of_budgets(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		const struct budget *budget = &result->budgets[kind];

		if (!budget->is_set)
			continue;
		struct json_object *object = json_object_new_object();

		json_put_text(object, "name", budget_name(kind));
		json_put_number(object, "limit", budget->limit);
		json_put_number(object, "actual", budget->actual);
		json_put_flag(object, "exceeded", budget_exceeded(budget));
		json_object_array_add(array, object);
	}
	return array;
}

struct json_object *json_of_suppressions(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->rules.count; i++) {
		const struct suppression_use *use = &result->rules.items[i];
		struct json_object *object = json_object_new_object();

		json_put_text(object, "rule", use->name);
		json_put_text(object, "file", use->file);
		json_put_number(object, "line", use->line);
		json_put_number(object, "count", use->count);
		json_put_number(object, "bytes", use->bytes);
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *json_of_calls(const struct path_call *calls, size_t count)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < count; i++) {
		char *text = xasprintf("%.*s#%08x", (int)calls[i].name_length, calls[i].name,
		                       calls[i].line_hash);

		json_object_array_add(array, json_of_text(text));
		free(text);
	}
	return array;
}

static struct json_object *json_of_baseline_entry(const struct baseline_entry *entry)
{
	struct json_object *object = json_object_new_object();

	json_put_text(object, "file", entry->file);
	json_put_text(object, "function", entry->function);
	json_put_text(object, "kind", finding_kind_name(entry->kind));
	json_put_number(object, "count", entry->count);
	json_put_number(object, "bytes", entry->bytes);
	json_put(object, "fingerprint", json_of_hash(entry->fingerprint));
	json_put(object, "calls", json_of_calls(entry->path.calls, entry->path.count));
	if (entry->statements.count)
		json_put(object, "statements",
		         json_of_calls(entry->statements.items, entry->statements.count));
	if (kind_is_heap_error(entry->kind) && !entry->predates_culprits)
		put_culprit(object, entry->culprit);
	return object;
}

struct json_object *json_of_fixed(const struct result *result)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < result->fixed.count; i++)
		json_object_array_add(array, json_of_baseline_entry(result->fixed.items[i]));
	return array;
}

static struct json_object *json_of_bound(const struct window_bound *bound)
{
	if (!bound->is_set)
		return NULL;
	struct json_object *object = json_object_new_object();

	json_put(object, "snapshot", json_of_number(bound->snapshot, bound->snapshot));
	json_put_number(object, "milliseconds", bound->ms);
	return object;
}

static void json_put_figures(struct json_object *object, const struct window_figures *figures)
{
	json_put_number(object, "count", figures->live.count);
	json_put_number(object, "bytes", figures->live.bytes);
	json_put_number(object, "unfreed_count", figures->remaining.count);
	json_put_number(object, "unfreed_bytes", figures->remaining.bytes);
	json_put_number(object, "lost_count", figures->lost.count);
	json_put_number(object, "lost_bytes", figures->lost.bytes);
}

static struct json_object *json_of_window(struct json_frames *frames,
                                          const struct time_window *window)
{
	struct json_object *object = json_object_new_object();
	struct json_object *groups = json_object_new_array();

	for (size_t i = 0; i < window->groups.count; i++) {
		const struct window_group *group = &window->groups.items[i];
		struct json_object *element = json_object_new_object();

		json_put_figures(element, &group->figures);
		json_put_location(element, stack_site(group->stack));
		json_put(element, "stack", json_of_stack(frames, group->stack));
		json_object_array_add(groups, element);
	}
	json_put(object, "since", json_of_bound(&window->since));
	json_put(object, "until", json_of_bound(&window->until));
	json_put_figures(object, &window->total);
	json_put(object, "groups", groups);
	return object;
}

/* All but the two long lists. */
static struct json_object *json_of_head(const struct result *result)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "schema", json_object_new_int(REPORT_SCHEMA));
	json_put_text(object, "verdict", verdict_name(result->verdict));
	json_put(object, "incomplete", json_of_gaps(result));
	json_put(object, "coverage", json_of_coverage(result));
	json_put(object, "summary", json_of_summary(&result->summary));
	json_put(object, "budgets", json_of_budgets(result));
	json_put(object, "suppressions", json_of_suppressions(result));
	json_put(object, "fixed", json_of_fixed(result));
	json_put_number(object, "process_count", result->process_count);
	return object;
}

void json_print_report(struct json_printer *printer, const struct result *result, uint64_t top,
                       const struct json_finding_extras *extras)
{
	struct json_frames frames = { 0 };

	json_print_members(printer, json_of_head(result));
	if (result->window)
		json_print_member(printer, "window", json_of_window(&frames, result->window));
	if (top && result_has_profile(result))
		json_print_member(printer, "profile", json_of_profile(&result->profile, top));
	json_begin_array(printer, "processes");
	for (size_t i = 0; i < result->processes.count; i++)
		json_print_element(printer, json_of_process(&result->processes.items[i]));
	json_end_array(printer);
	json_begin_array(printer, "findings");
	for (size_t i = 0; i < result->findings.count; i++) {
		const struct finding *finding = result->findings.items[i];
		struct json_object *object = json_of_finding(&frames, finding);

		if (extras)
			extras->put(extras->context, object, finding);
		json_print_element(printer, object);
	}
	json_end_array(printer);
	json_frames_free(&frames);
}

void write_json(FILE *out, const struct result *result, const struct report_style *style)
{
	struct json_printer printer = { .out = out };

	json_print_report(&printer, result, style->top, NULL);
	json_print_end(&printer);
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
