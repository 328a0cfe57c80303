#include "report/read_json.h"

#include "analysis/hash.h"
#include "analysis/leak_graph.h"
#include "base/number.h"
#include "base/text_file.h"
#include "report/json_report.h"

#include <ctype.h>
#include <errno.h>

enum {
	MAX_JSON_SIZE = 1 << 30
};

/* The first fault sticks, so that a reader checks once, at its end. */
struct reader {
	struct result *result;
	const char *bad_key;
};

static void reject(struct reader *reader, const char *key)
{
	if (!reader->bad_key)
		reader->bad_key = key;
}

static bool finish(const struct reader *reader, const char *path, struct failure *failure)
{
	return !reader->bad_key ||
	       failure_set(failure, "%s is not a heaptrace report: \"%s\" is missing or wrong",
	                   path, reader->bad_key);
}

/* NULL where it is absent or null. */
static struct json_object *member(struct reader *reader, struct json_object *object,
                                  const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	reject(reader, key);
	return NULL;
}

static struct json_object *required(struct reader *reader, struct json_object *object,
                                    const char *key, enum json_type type)
{
	struct json_object *value = member(reader, object, key, type);

	if (!value)
		reject(reader, key);
	return value;
}

static const char *text_at(struct reader *reader, struct json_object *object, const char *key)
{
	return json_object_get_string(member(reader, object, key, json_type_string));
}

static uint64_t number_at(struct reader *reader, struct json_object *object, const char *key)
{
	struct json_object *value = member(reader, object, key, json_type_int);

	if (json_object_get_int64(value) < 0)
		reject(reader, key);
	return json_object_get_uint64(value);
}

static uint64_t parse_hex(struct reader *reader, const char *digits, const char *key)
{
	char *end = NULL;
	uint64_t value = digits ? strtoull(digits, &end, 16) : 0;

	if (digits && (*end || !isxdigit((unsigned char)*digits)))
		reject(reader, key);
	return value;
}

static uint64_t hex_at(struct reader *reader, struct json_object *object, const char *key)
{
	return parse_hex(reader, text_at(reader, object, key), key);
}

static size_t length_of(struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static const char *text_in(struct reader *reader, struct json_object *array, size_t index,
                           const char *key)
{
	struct json_object *value = json_object_array_get_idx(array, index);

	if (json_object_is_type(value, json_type_string))
		return json_object_get_string(value);
	reject(reader, key);
	return "";
}

/* The value whose name stands at `key`; 0 if none does. */
static unsigned choice_at(struct reader *reader, struct json_object *object, const char *key,
                          const char *(*name_of)(unsigned), unsigned count)
{
	const char *name = text_at(reader, object, key);

	for (unsigned value = 0; name && value < count; value++)
		if (strcmp(name, name_of(value)) == 0)
			return value;
	if (name)
		reject(reader, key);
	return 0;
}

/* Reads what findings and a baseline's entries have in common. */
static struct finding read_amounts(struct reader *reader, struct json_object *object)
{
	struct finding finding = { .count = number_at(reader, object, "count"),
		                   .bytes = number_at(reader, object, "bytes") };
	const char *kind = text_at(reader, object, "kind");

	if (!kind || !finding_kind_parse(kind, &finding.kind)) {
		reject(reader, "kind");
		finding.kind = FINDING_LEAK;
	}
	if (!finding.count)
		reject(reader, "count");
	required(reader, object, "bytes", json_type_int);
	return finding;
}

static const struct stack *stack_at(struct reader *reader, struct json_object *object,
                                    const char *key)
{
	struct json_object *frames = member(reader, object, key, json_type_array);
	struct stack_pool *pool = &reader->result->pool;
	const struct stack *stack = NULL;

	for (size_t i = length_of(frames); i--;) {
		struct json_object *item = json_object_array_get_idx(frames, i);
		struct frame frame = {
			.function = text_at(reader, item, "function"),
			.symbol = text_at(reader, item, "symbol"),
			.file = text_at(reader, item, "file"),
			.path = text_at(reader, item, "path"),
			.module = text_at(reader, item, "module"),
			.address = hex_at(reader, item, "address"),
			.line = (uint32_t)number_at(reader, item, "line"),
			.line_hash = (uint32_t)number_at(reader, item, "line_hash"),
		};

		stack = pool_stack(pool, pool_frame(pool, &frame), stack);
	}
	return stack;
}

static struct example read_example(struct reader *reader, struct json_object *object)
{
	struct json_object *offset = member(reader, object, "offset", json_type_int);
	struct json_object *failed = member(reader, object, "failed_allocation", json_type_object);
	const char *description = text_at(reader, object, "description");
	const char *damage = text_at(reader, object, "damaged_bytes");
	struct example first = {
		.request = number_at(reader, object, "request"),
		.address = hex_at(reader, object, "address"),
		.size = number_at(reader, object, "size"),
		.offset = json_object_get_int64(offset),
		.has_offset = offset != NULL,
		.moment = choice_at(reader, object, "moment", moment_name, MOMENT_COUNT),
		.allocated_by = choice_at(reader, object, "allocated_by", call_name, CALL_COUNT),
		.released_by = choice_at(reader, object, "released_by", call_name, CALL_COUNT),
		.length = number_at(reader, object, "length"),
		.stack = stack_at(reader, object, "stack"),
		.free_stack = stack_at(reader, object, "free_stack"),
		.detected_stack = stack_at(reader, object, "detected_stack"),
		.command = text_at(reader, object, "command"),
		.directory = text_at(reader, object, "directory"),
		.injection = { number_at(reader, failed, "request"),
		               stack_at(reader, failed, "stack"),
		               text_at(reader, failed, "command") },
	};

	snprintf(first.description, sizeof first.description, "%s", description ? description : "");
	for (size_t i = 0; damage && i < ERROR_BYTES_KEPT && damage[2 * i] && damage[2 * i + 1];
	     i++)
		first.bytes[i] = (uint8_t)parse_hex(
			reader, (char[]){ damage[2 * i], damage[2 * i + 1], 0 }, "damaged_bytes");
	return first;
}

static struct finding read_finding(struct reader *reader, struct json_object *object)
{
	struct finding finding = read_amounts(reader, object);

	finding.id = hex_at(reader, object, "id");
	finding.advisory =
		json_object_get_boolean(member(reader, object, "advisory", json_type_boolean));
	finding.indirect_count = number_at(reader, object, "indirect_count");
	finding.indirect_bytes = number_at(reader, object, "indirect_bytes");
	finding.first = read_example(reader, object);
	if (finding.indirect_count > finding.count)
		reject(reader, "indirect_count");
	return finding;
}

static struct summary read_summary(struct reader *reader, struct json_object *parent)
{
	struct json_object *object = required(reader, parent, "summary", json_type_object);
	struct summary summary = { .scanned =
		                           json_object_object_get(object, "lost_blocks") != NULL };

	for (const struct summary_field *field = summary_fields; field->key; field++)
		*(uint64_t *)((char *)&summary + field->offset) =
			number_at(reader, object, field->key);
	return summary;
}

static void read_process(struct reader *reader, struct json_object *object)
{
	struct json_object *command = member(reader, object, "command", json_type_array);
	struct json_object *status = member(reader, object, "exit_status", json_type_int);
	struct process_result process = {
		.pid = (uint32_t)number_at(reader, object, "pid"),
		.command = xcalloc(length_of(command) + 1, sizeof(char *)),
		.mode = choice_at(reader, object, "mode", mode_name, MODE_COUNT),
		.exit_status = status ? json_object_get_int(status) : -1,
		.gated = json_object_get_boolean(
			required(reader, object, "gated", json_type_boolean)),
		.summary = read_summary(reader, object),
	};

	for (size_t i = 0; i < length_of(command); i++)
		process.command[i] = (char *)text_in(reader, command, i, "command");
	result_add_process(reader->result, &process);
	free(process.command);
}

static void read_rule(struct reader *reader, struct json_object *object)
{
	struct rule_use use = { text_at(reader, object, "rule"), text_at(reader, object, "file"),
		                (uint32_t)number_at(reader, object, "line"),
		                number_at(reader, object, "count"),
		                number_at(reader, object, "bytes") };

	if (use.name && use.file)
		result_count_rule(reader->result, &use);
	else
		reject(reader, "suppressions");
}

struct finding_list {
	size_t count;
	struct finding *findings;
	const struct rule **rules;
	ARRAY(struct leak_edge) links;
};

static void read_links(struct reader *reader, struct json_object *array, struct finding_list *list)
{
	struct id_map positions = { 0 };

	for (size_t i = 0; i < list->count; i++)
		*id_map_slot(&positions, hash_number(0, list->findings[i].id)) = i;
	for (size_t i = 0; i < list->count; i++) {
		struct json_object *holders = member(reader, json_object_array_get_idx(array, i),
		                                     "held_by", json_type_array);

		for (size_t j = 0; j < length_of(holders); j++) {
			uint64_t id = parse_hex(reader, text_in(reader, holders, j, "held_by"),
			                        "held_by");
			const uint64_t *holder = id_map_find(&positions, hash_number(0, id));

			if (holder)
				array_push(&list->links, (struct leak_edge){ *holder, i });
		}
	}
	id_map_free(&positions);
}

/* A report no longer knows single blocks, so a finding goes only if a rule covers all of it. */
static const struct rule *match_whole(const struct suppressions *suppressions,
                                      const struct finding *finding)
{
	const struct example *first = &finding->first;

	if (!finding_is_leak(finding))
		return suppressions_match_error(suppressions, finding);
	const struct rule *direct = suppressions_match(
		suppressions, finding->kind == FINDING_LEAK ? TARGET_DIRECT_LEAK : TARGET_LEAK,
		first->allocated_by, first->stack);

	if (direct || finding->indirect_count < finding->count)
		return direct;
	return suppressions_match(suppressions, TARGET_INDIRECT_LEAK, first->allocated_by,
	                          first->stack);
}

static void match_rules(const struct suppressions *suppressions, struct finding_list *list)
{
	ARRAY(struct leak_edge) edges = { 0 };

	for (size_t i = 0; i < list->count; i++)
		list->rules[i] = match_whole(suppressions, &list->findings[i]);
	for (size_t i = 0; i < list->links.count; i++) {
		const struct finding *held = &list->findings[list->links.items[i].to];

		if (held->indirect_count == held->count)
			array_push(&edges, list->links.items[i]);
	}
	spread_suppressions(list->rules, list->count, edges.items, edges.count);
	array_free(&edges);
}

static void discount(struct summary *summary, const struct finding *finding)
{
	if (finding->advisory)
		return;
	if (!finding_is_leak(finding)) {
		summary->errors -= finding->count;
		return;
	}
	summary->suppressed_blocks += finding->count;
	summary->suppressed_bytes += finding->bytes;
	if (finding->kind == FINDING_LEAK) {
		summary->lost_blocks -= finding->count;
		summary->lost_bytes -= finding->bytes;
	}
}

static void read_findings(struct reader *reader, struct json_object *array,
                          const struct suppressions *suppressions)
{
	size_t count = length_of(array);
	struct finding_list list = { .count = count,
		                     .findings = xcalloc(count, sizeof(struct finding)),
		                     .rules = xcalloc(count, sizeof(void *)) };
	struct finding **kept = xcalloc(count, sizeof(void *));

	for (size_t i = 0; i < count; i++)
		list.findings[i] = read_finding(reader, json_object_array_get_idx(array, i));
	read_links(reader, array, &list);
	match_rules(suppressions, &list);
	for (size_t i = 0; i < count; i++) {
		const struct finding *finding = &list.findings[i];

		if (list.rules[i]) {
			rule_count(list.rules[i], reader->result, finding->count, finding->bytes);
			discount(&reader->result->summary, finding);
		} else {
			kept[i] = result_add_finding(reader->result, finding);
		}
	}
	for (size_t i = 0; i < list.links.count; i++) {
		struct leak_edge link = list.links.items[i];

		if (kept[link.from] && kept[link.to])
			result_link(reader->result, kept[link.from], kept[link.to]);
	}
	array_free(&list.links);
	free(list.rules);
	free(list.findings);
	free(kept);
}

bool json_read_report(struct json_object *root, const char *path,
                      const struct suppressions *suppressions, struct result *result,
                      struct failure *failure)
{
	struct reader reader = { .result = result };
	struct json_object *findings = required(&reader, root, "findings", json_type_array);
	struct json_object *processes = required(&reader, root, "processes", json_type_array);
	struct json_object *gaps = required(&reader, root, "incomplete", json_type_array);
	struct json_object *rules = member(&reader, root, "suppressions", json_type_array);
	struct summary summary = read_summary(&reader, root);
	uint64_t process_count = number_at(&reader, root, "process_count");

	summary_add(&result->summary, &summary);
	for (size_t i = 0; i < length_of(processes); i++)
		read_process(&reader, json_object_array_get_idx(processes, i));
	if (process_count > length_of(processes))
		result->process_count += process_count - length_of(processes);
	for (size_t i = 0; i < length_of(gaps); i++)
		result_add_gap(result, text_in(&reader, gaps, i, "incomplete"));
	suppressions_list(suppressions, result);
	for (size_t i = 0; i < length_of(rules); i++)
		read_rule(&reader, json_object_array_get_idx(rules, i));
	read_findings(&reader, findings, suppressions);
	return finish(&reader, path, failure);
}

static struct call_path read_calls(struct reader *reader, struct json_object *object)
{
	struct json_object *calls = member(reader, object, "calls", json_type_array);
	struct call_path path = { 0 };

	for (size_t i = 0; i < length_of(calls); i++) {
		const char *call = text_in(reader, calls, i, "calls");
		const char *mark = strrchr(call, '#');

		if (mark && i < MAX_STEPS)
			path.steps[path.count++] =
				step_make(call, (size_t)(mark - call),
			                  (uint32_t)parse_hex(reader, mark + 1, "calls"));
		else
			reject(reader, "calls");
	}
	return path;
}

bool json_read_baseline(struct json_object *root, const char *path, struct baseline *baseline,
                        struct failure *failure)
{
	struct reader reader = { 0 };
	struct json_object *entries = required(&reader, root, "baseline", json_type_array);

	for (size_t i = 0; i < length_of(entries); i++) {
		struct json_object *object = json_object_array_get_idx(entries, i);
		struct finding amounts = read_amounts(&reader, object);

		required(&reader, object, "fingerprint", json_type_string);
		baseline_add(baseline,
		             &(struct baseline_entry){
				     .kind = amounts.kind,
				     .fingerprint = hex_at(&reader, object, "fingerprint"),
				     .count = amounts.count,
				     .bytes = amounts.bytes,
				     .function = text_at(&reader, object, "function"),
				     .file = text_at(&reader, object, "file"),
				     .path = read_calls(&reader, object),
			     });
	}
	return finish(&reader, path, failure);
}

bool json_is_baseline(struct json_object *root)
{
	return json_object_object_get_ex(root, "baseline", NULL);
}

static struct json_object *parse(const char *text, const char *path, struct failure *failure)
{
	struct json_tokener *tokener = json_tokener_new();
	struct json_object *root = json_tokener_parse_ex(tokener, text, (int)strlen(text) + 1);
	const char *end = text + strnlen(text, json_tokener_get_parse_end(tokener));
	unsigned line = 1;

	if (!root || end[strspn(end, " \t\r\n")]) {
		for (const char *at = text; at < end; at++)
			line += *at == '\n';
		failure_set(failure, "%s:%u: not valid JSON: %s", path, line,
		            root ? "more follows the report"
		                 : json_tokener_error_desc(json_tokener_get_error(tokener)));
		json_object_put(root);
		root = NULL;
	}
	json_tokener_free(tokener);
	return root;
}

struct json_object *json_read_file(const char *path, struct failure *failure)
{
	char *text = text_file_read(path, MAX_JSON_SIZE, failure);
	struct json_object *root = NULL;

	if (text ? text[strspn(text, " \t\r\n")] != '{' : errno == EILSEQ)
		failure_set(failure, "%s is not a trace, nor a JSON report in UTF-8", path);
	else if (text)
		root = parse(text, path, failure);
	free(text);
	int schema = json_object_get_int(json_object_object_get(root, "schema"));

	if (!root || schema == REPORT_SCHEMA)
		return root;
	if (schema > REPORT_SCHEMA)
		failure_set(failure, "%s is from a newer version of heaptrace (schema %d)", path,
		            schema);
	else
		finish(&(struct reader){ .bad_key = "schema" }, path, failure);
	json_object_put(root);
	return NULL;
}
