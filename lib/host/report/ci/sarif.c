/* SARIF 2.1.0, within the rules of GitHub's code scanning. */
#include "host/analysis/gate/gate.h"
#include "host/json/json.h"
#include "host/report/ci/repository.h"
#include "host/report/formats.h"
#include "host/report/wording.h"

#include <ctype.h>
#include <inttypes.h>

/* GitHub shows 5,000 results, and refuses a file of over 10 MB once compressed. */
enum {
	MAX_RESULTS = 5000,
	MAX_FLOW_STEPS = 24
};

static struct json_object *object_with(const char *key, struct json_object *value)
{
	struct json_object *object = json_object_new_object();

	json_put(object, key, value);
	return object;
}

static struct json_object *array_with(struct json_object *value)
{
	struct json_object *array = json_object_new_array();

	json_object_array_add(array, value);
	return array;
}

/* In a message, "{0}" is a placeholder and "[text](target)" a link. */
static struct json_object *message(const char *text)
{
	char *escaped = xmalloc(2 * strlen(text) + 1);
	char *out = escaped;

	for (; *text; text++) {
		*out++ = *text;
		if (*text == '{' || *text == '}')
			*out++ = *text;
		else if (text[0] == ']' && text[1] == '(')
			*out++ = ' ';
	}
	*out = '\0';
	struct json_object *object = object_with("text", json_of_text(escaped));

	free(escaped);
	return object;
}

static struct json_object *location(const char *path, uint32_t line)
{
	char *uri = xcalloc(3 * strlen(path) + 1, 1);
	struct json_object *region = json_object_new_object();

	for (char *out = uri; *path; path++) {
		unsigned char byte = (unsigned char)*path;

		out += sprintf(out, isalnum(byte) || strchr("/-._~", byte) ? "%c" : "%%%02X", byte);
	}
	struct json_object *physical =
		object_with("artifactLocation", object_with("uri", json_of_text(uri)));

	json_put_number(region, "startLine", line);
	json_put(region, "startColumn", json_object_new_int(1));
	json_put_number(region, "endLine", line);
	json_put(region, "endColumn", json_object_new_int(2));
	json_put(physical, "region", region);
	free(uri);
	return object_with("physicalLocation", physical);
}

/* A result without a location is not shown, so the nearest thing to a file stands in. */
static struct json_object *main_location(struct repository *repository,
                                         const struct finding *finding)
{
	const struct frame *frame = repository_site(repository, finding);

	if (frame)
		return location(repository_path(repository, frame), frame->line);
	frame = finding_site(finding);
	if (frame && frame->file && frame->line && *lbasename(frame->file))
		return location(lbasename(frame->file), frame->line);
	const char *module = frame && frame->module ? lbasename(frame->module) : "";

	return location(*module ? module : "unknown", 1);
}

/* Outermost call first. NULL if no frame is in the repository. */
static struct json_object *code_flow(struct repository *repository,
                                     const struct labelled_stack *shown)
{
	const struct frame *frames[MAX_FLOW_STEPS];
	size_t count = 0;

	for (const struct stack *stack = shown->stack; stack && count < MAX_FLOW_STEPS;
	     stack = stack->caller)
		if (repository_path(repository, stack->frame))
			frames[count++] = stack->frame;
	if (!count)
		return NULL;
	struct json_object *steps = json_object_new_array();

	while (count--) {
		const struct frame *frame = frames[count];
		struct json_object *place =
			location(repository_path(repository, frame), frame->line);

		if (frame->function)
			json_put(place, "message", message(frame->function));
		json_object_array_add(steps, object_with("location", place));
	}
	struct json_object *flow = object_with("message", message(shown->label.text));

	json_put(flow, "threadFlows", array_with(object_with("locations", steps)));
	return flow;
}

static struct json_object *sarif_result(struct repository *repository,
                                        const struct finding *finding, uint64_t occurrence)
{
	struct json_object *object =
		object_with("ruleId", json_of_text(finding_kind_name(finding->kind)));
	struct json_object *flows = json_object_new_array();
	struct labelled_stack stacks[MAX_FINDING_STACKS];
	char *title = finding_title(finding);
	char *hash = xasprintf("%016" PRIx64 ":%" PRIu64, finding->fingerprint, occurrence);

	for (size_t i = 0, count = finding_stacks(finding, stacks); i < count; i++) {
		struct json_object *flow = code_flow(repository, &stacks[i]);

		if (flow)
			json_object_array_add(flows, flow);
	}
	json_put(object, "ruleIndex", json_object_new_int((int)finding->kind));
	json_put_text(object, "level", finding->gated ? "error" : "note");
	json_put(object, "message", message(title));
	json_put(object, "locations", array_with(main_location(repository, finding)));
	/* GitHub's upload computes primaryLocationLineHash itself, and warns of any other value. */
	json_put(object, "partialFingerprints", object_with("heaptrace/v1", json_of_text(hash)));
	json_put(object, "codeFlows", flows);
	if (finding->first.injection.command)
		json_put(object, "properties",
		         object_with("repeatWith", json_of_text(finding->first.injection.command)));
	free(hash);
	free(title);
	/* As objects, the flows take twenty times the memory of their text. */
	return json_frozen(object);
}

static struct json_object *tool(void)
{
	struct json_object *driver = object_with("name", json_of_text("heaptrace"));
	struct json_object *rules = json_object_new_array();

	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		struct json_object *rule = object_with("id", json_of_text(finding_kind_name(kind)));
		char *full =
			concat(finding_kinds[kind].title, ". ", finding_kinds[kind].advice, NULL);

		json_put(rule, "shortDescription", message(finding_kinds[kind].title));
		json_put(rule, "fullDescription", message(full));
		json_put(rule, "help", message(finding_kinds[kind].advice));
		json_object_array_add(rules, rule);
		free(full);
	}
	json_put_text(driver, "version", HEAPTRACE_VERSION);
	json_put(driver, "rules", rules);
	return object_with("driver", driver);
}

static void notify(struct json_object *notifications, const char *level, const char *text)
{
	struct json_object *object = object_with("level", json_of_text(level));

	json_put(object, "message", message(text));
	json_object_array_add(notifications, object);
}

static void note_coverage(struct json_object *notifications, const char *label, char *text)
{
	if (!text)
		return;
	text = reconcat(text, label, text, ".", NULL);
	notify(notifications, "note", text);
	free(text);
}

/* Gaps and exceeded budgets have no source line, so they go here rather than among the results. */
static struct json_object *invocation(const struct result *result, bool is_shortened)
{
	/*
	 * GitHub drops the results of an unsuccessful run, and leaves its alerts as they were. That
	 * suits a run that shows nothing for want of measuring, but would hide a failure.
	 */
	struct json_object *object =
		object_with("executionSuccessful",
	                    json_object_new_boolean(result->verdict != VERDICT_INCOMPLETE));
	struct json_object *notifications = json_object_new_array();

	for (size_t i = 0; i < result->incomplete.count; i++)
		notify(notifications, "error", result->incomplete.items[i]);
	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		char *sentence = describe_budget(result, kind);

		if (budget_exceeded(&result->budgets[kind]))
			notify(notifications, "error", sentence);
		free(sentence);
	}
	if (is_shortened)
		notify(notifications, "error",
		       "Only the worst findings are listed: the JSON report has all.");
	note_coverage(notifications, "Checked: ", describe_checked(result));
	note_coverage(notifications, "Not checked: ", describe_unchecked(result, true));
	json_put(object, "toolExecutionNotifications", notifications);
	return object;
}

void write_sarif(FILE *out, const struct result *result, const struct report_style *style)
{
	struct repository repository = repository_open(style->source_root);
	struct json_object *results = json_object_new_array();
	struct json_object *run = object_with("tool", tool());
	struct json_object *log = object_with("version", json_of_text("2.1.0"));
	struct id_map occurrences = { 0 };
	size_t count = 0;

	while (count < result->findings.count && !result->findings.items[count]->advisory)
		count++;
	for (size_t i = 0; i < count && i < MAX_RESULTS; i++) {
		const struct finding *finding = result->findings.items[i];
		uint64_t occurrence = ++*id_map_slot(&occurrences, finding->fingerprint);

		json_object_array_add(results, sarif_result(&repository, finding, occurrence));
	}
	json_put(run, "invocations", array_with(invocation(result, count > MAX_RESULTS)));
	json_put(run, "results", results);
	json_put_text(log, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
	json_put(log, "runs", array_with(run));
	json_print(out, log);
	id_map_free(&occurrences);
	repository_close(&repository);
}
