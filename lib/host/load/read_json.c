#include "host/load/read_json.h"

#include "host/analysis/leak_graph.h"
#include "host/json/json_reader.h"
#include "host/load/mask_report.h"
#include "host/load/report_schema.h"
#include "host/trace/names.h"
#include "host/util/hash.h"

static bool finish(const struct json_reader *reader, const char *path, struct failure *failure)
{
	return !reader->bad_key ||
	       failure_set(failure, "%s is not a heaptrace report: \"%s\" is missing or wrong",
	                   path, reader->bad_key);
}

bool json_open_report(struct json_file *file, const char *path, struct failure *failure)
{
	static const char *const long_arrays[] = { "findings", "baseline", NULL };

	if (!json_file_open(file, path, long_arrays, failure))
		return false;
	int schema = json_object_get_int(json_object_object_get(file->root, "schema"));

	if (schema == REPORT_SCHEMA)
		return true;
	if (schema > REPORT_SCHEMA)
		return failure_set(failure, "%s is from a newer version of heaptrace (schema %d)",
		                   path, schema);
	if (json_is_baseline(file))
		return failure_set(failure, "%s is not a baseline: expected \"schema\" to be %d",
		                   path, REPORT_SCHEMA);
	return finish(&(struct json_reader){ .bad_key = "schema" }, path, failure);
}

/* A finding's object is gone before the finding is added to the result. */
static const char *kept_text_at(struct json_reader *reader, struct result *result,
                                struct json_object *object, const char *key)
{
	return pool_text(&result->pool, json_text_at(reader, object, key));
}

/* Reads what findings and a baseline's entries have in common. */
static struct finding read_amounts(struct json_reader *reader, struct json_object *object)
{
	struct finding finding = { .count = json_number_at(reader, object, "count"),
		                   .bytes = json_number_at(reader, object, "bytes") };
	const char *kind = json_text_at(reader, object, "kind");

	if (!kind || !finding_kind_parse(kind, &finding.kind)) {
		json_expect(reader, "kind", "a kind of finding, such as leak");
		finding.kind = FINDING_LEAK;
	}
	if (!finding.count)
		json_expect(reader, "count", "a whole number above 0");
	json_required(reader, object, "bytes", json_type_int);
	return finding;
}

static const struct stack *stack_at(struct json_reader *reader, struct result *result,
                                    struct json_object *object, const char *key)
{
	struct json_object *frames = json_member(reader, object, key, json_type_array);
	struct stack_pool *pool = &result->pool;
	const struct stack *stack = NULL;

	for (size_t i = json_length_of(frames); i--;) {
		struct json_object *item = json_object_array_get_idx(frames, i);
		struct frame frame = {
			.function = json_text_at(reader, item, "function"),
			.symbol = json_text_at(reader, item, "symbol"),
			.file = json_text_at(reader, item, "file"),
			.path = json_text_at(reader, item, "path"),
			.module = json_text_at(reader, item, "module"),
			.address = json_hex_at(reader, item, "address"),
			.line = (uint32_t)json_number_at(reader, item, "line"),
			.line_hash = (uint32_t)json_number_at(reader, item, "line_hash"),
			.statement_hash = (uint32_t)json_number_at(reader, item, "statement_hash"),
			.is_inlined = json_flag_at(reader, item, "inlined"),
			.is_clone = json_flag_at(reader, item, "cloned"),
			.is_in_working_folder = json_flag_at(reader, item, "in_working_folder"),
		};

		stack = pool_stack(pool, pool_frame(pool, &frame), stack);
	}
	return stack;
}

static struct example read_example(struct json_reader *reader, struct result *result,
                                   struct json_object *object)
{
	struct json_object *offset = json_member(reader, object, "offset", json_type_int);
	struct json_object *failed =
		json_member(reader, object, "failed_allocation", json_type_object);
	const char *description = json_text_at(reader, object, "description");
	const char *damage = json_text_at(reader, object, "damaged_bytes");
	struct example first = {
		.request = json_number_at(reader, object, "request"),
		.address = json_hex_at(reader, object, "address"),
		.size = json_number_at(reader, object, "size"),
		.offset = json_object_get_int64(offset),
		.has_offset = offset != NULL,
		.is_read = json_flag_at(reader, object, "is_read"),
		.moment = json_choice_at(reader, object, "moment", moment_name, MOMENT_COUNT),
		.allocated_by =
			json_choice_at(reader, object, "allocated_by", call_name, CALL_COUNT),
		.released_by = json_choice_at(reader, object, "released_by", call_name, CALL_COUNT),
		.length = json_number_at(reader, object, "length"),
		.predates_culprits = !json_object_object_get_ex(object, "culprit", NULL),
		.stack = stack_at(reader, result, object, "stack"),
		.free_stack = stack_at(reader, result, object, "free_stack"),
		.detected_stack = stack_at(reader, result, object, "detected_stack"),
		.command = kept_text_at(reader, result, object, "command"),
		.directory = kept_text_at(reader, result, object, "directory"),
		.rerun = kept_text_at(reader, result, object, "rerun_command"),
		.injection = { json_number_at(reader, failed, "request"),
		               stack_at(reader, result, failed, "stack"),
		               kept_text_at(reader, result, failed, "command") },
	};

	snprintf(first.description, sizeof first.description, "%s", description ? description : "");
	for (size_t i = 0; damage && i < ERROR_BYTES_KEPT && damage[2 * i] && damage[2 * i + 1];
	     i++)
		first.bytes[first.bytes_known++] = (uint8_t)json_parse_hex(
			reader, (char[]){ damage[2 * i], damage[2 * i + 1], 0 }, "damaged_bytes");
	return first;
}

static void read_shape(struct json_reader *reader, struct json_object *object,
                       struct leak_shape *shape)
{
	struct json_object *links = json_member(reader, object, "links", json_type_array);

	shape->held_count = json_number_at(reader, object, "count");
	shape->held_bytes = json_number_at(reader, object, "bytes");
	shape->rings = json_number_at(reader, object, "rings");
	shape->root = json_number_at(reader, object, "root");
	for (size_t i = 0; i < json_length_of(links) && i < MAX_SHAPE_LINKS; i++) {
		struct json_object *link = json_object_array_get_idx(links, i);

		shape->links[shape->link_count++] =
			(struct block_link){ json_number_at(reader, link, "from"),
			                     json_number_at(reader, link, "to") };
	}
}

static struct name_list read_names(struct json_reader *reader, struct result *result,
                                   struct json_object *object, const char *key,
                                   const char *more_key)
{
	struct json_object *names = json_member(reader, object, key, json_type_array);
	struct name_list list = { .has_more = json_flag_at(reader, object, more_key) };

	for (size_t i = 0; i < json_length_of(names); i++)
		name_list_add(&list, pool_text(&result->pool, json_text_in(reader, names, i, key)));
	return list;
}

static struct finding read_finding(struct json_reader *reader, struct result *result,
                                   struct json_object *object)
{
	struct finding finding = read_amounts(reader, object);

	finding.id = json_hex_at(reader, object, "id");
	finding.advisory = json_flag_at(reader, object, "advisory");
	finding.expected_death = finding.advisory && json_flag_at(reader, object, "expected_death");
	finding.tests = read_names(reader, result, object, "tests", "more_tests");
	finding.labels = read_names(reader, result, object, "labels", "more_labels");
	finding.indirect_count = json_number_at(reader, object, "indirect_count");
	finding.indirect_bytes = json_number_at(reader, object, "indirect_bytes");
	finding.first = read_example(reader, result, object);
	read_shape(reader, json_member(reader, object, "holds", json_type_object), &finding.shape);
	if (finding.indirect_count > finding.count)
		json_reject(reader, "indirect_count");
	return finding;
}

static struct footprint read_footprint(struct json_reader *reader, struct json_object *summary)
{
	struct json_object *parts = json_member(reader, summary, "resident", json_type_object);
	struct footprint footprint = { json_number_at(reader, summary, "peak_mapped_bytes"),
		                       json_number_at(reader, summary, "peak_rss_bytes"),
		                       { 0 } };

	for (size_t i = 0; i < FOOTPRINT_PARTS; i++)
		footprint.parts[i] = json_number_at(reader, parts, footprint_part_keys[i]);
	return footprint;
}

static struct summary read_summary(struct json_reader *reader, struct json_object *parent)
{
	struct json_object *object = json_required(reader, parent, "summary", json_type_object);
	struct summary summary = { .scanned =
		                           json_object_object_get(object, "lost_blocks") != NULL };

	for (const struct summary_field *field = summary_fields; field->key; field++)
		*(uint64_t *)((char *)&summary + field->offset) =
			json_number_at(reader, object, field->key);
	summary.footprint = read_footprint(reader, object);
	return summary;
}

static void read_process(struct json_reader *reader, struct result *result,
                         struct json_object *object)
{
	struct json_object *command = json_member(reader, object, "command", json_type_array);
	struct json_object *status = json_member(reader, object, "exit_status", json_type_int);
	struct process_result process = {
		.pid = (uint32_t)json_number_at(reader, object, "pid"),
		.command = xcalloc(json_length_of(command) + 1, sizeof(char *)),
		.mode = json_choice_at(reader, object, "mode", mode_name, MODE_COUNT),
		.accesses = json_choice_at(reader, object, "accesses", access_check_name,
		                           ACCESSES_COUNT),
		.exit_status = status ? json_object_get_int(status) : -1,
		.gated = json_object_get_boolean(
			json_required(reader, object, "gated", json_type_boolean)),
		.expected_death = json_flag_at(reader, object, "expected_death"),
		.unrecorded = json_flag_at(reader, object, "unrecorded"),
		.summary = read_summary(reader, object),
	};

	for (size_t i = 0; i < json_length_of(command); i++)
		process.command[i] = (char *)json_text_in(reader, command, i, "command");
	result_add_process(result, &process);
	/* A report of release 0.1 has no coverage of its own. */
	if (process.gated && !json_object_object_get_ex(object, "accesses", NULL))
		coverage_add_process(&result->coverage, process.mode, ACCESSES_UNKNOWN, "");
	free(process.command);
}

static void read_coverage(struct json_reader *reader, struct coverage *coverage,
                          struct json_object *object)
{
	struct json_object *parts = json_member(reader, object, "unchecked", json_type_array);

	coverage->accesses_checked += json_number_at(reader, object, "accesses_checked");
	coverage->guards_only += json_number_at(reader, object, "guards_only");
	coverage->log_only += json_number_at(reader, object, "log_only");
	for (size_t i = 0; i < json_length_of(parts); i++)
		coverage_add_unchecked(coverage, json_text_in(reader, parts, i, "unchecked"));
}

static void read_rule(struct json_reader *reader, struct result *result, struct json_object *object)
{
	struct suppression_use use = { json_text_at(reader, object, "rule"),
		                       json_text_at(reader, object, "file"),
		                       (uint32_t)json_number_at(reader, object, "line"),
		                       json_number_at(reader, object, "count"),
		                       json_number_at(reader, object, "bytes") };

	if (use.name && use.file)
		result_count_suppression(result, &use);
	else
		json_reject(reader, "suppressions");
}

struct holder_id {
	uint64_t id;
	size_t held; /* an index */
};

struct finding_list {
	size_t count;
	struct finding *findings;
	const struct suppression **rules;
	ARRAY(struct holder_id) holders;
	ARRAY(struct leak_edge) links;
};

/* Masks them with `secrets`, unless that is NULL. */
static bool read_findings(struct json_reader *reader, struct result *result, struct json_file *file,
                          const struct secrets *secrets, struct finding_list *list,
                          struct failure *failure)
{
	for (size_t i = 0; i < list->count; i++) {
		struct json_object *object;

		if (!json_file_element(file, i, &object, failure))
			return false;
		if (secrets)
			mask_older_finding(secrets, object);
		list->findings[i] = read_finding(reader, result, object);
		struct json_object *holders =
			json_member(reader, object, "held_by", json_type_array);

		for (size_t j = 0; j < json_length_of(holders); j++) {
			const char *id = json_text_in(reader, holders, j, "held_by");

			array_push(&list->holders,
			           (struct holder_id){ json_parse_hex(reader, id, "held_by"), i });
		}
		json_object_put(object);
	}
	return true;
}

static void find_links(struct finding_list *list)
{
	struct id_map positions = { 0 };

	for (size_t i = 0; i < list->count; i++)
		*id_map_slot(&positions, hash_number(0, list->findings[i].id)) = i;
	for (size_t i = 0; i < list->holders.count; i++) {
		struct holder_id holder = list->holders.items[i];
		const uint64_t *position = id_map_find(&positions, hash_number(0, holder.id));

		if (position)
			array_push(&list->links, (struct leak_edge){ *position, holder.held });
	}
	id_map_free(&positions);
}

/* A report no longer knows single blocks, so a finding goes only if a rule covers all of it. */
static const struct suppression *match_whole(struct matcher *matcher, const struct finding *finding)
{
	const struct example *first = &finding->first;

	if (!finding_is_leak(finding))
		return suppressions_match_error(matcher, finding);
	const struct suppression *direct = suppressions_match(
		matcher, finding->kind == FINDING_LEAK ? TARGET_DIRECT_LEAK : TARGET_LEAK,
		first->allocated_by, first->stack);

	if (direct || finding->indirect_count < finding->count)
		return direct;
	return suppressions_match(matcher, TARGET_INDIRECT_LEAK, first->allocated_by, first->stack);
}

static void match_rules(const struct suppressions *suppressions, struct finding_list *list)
{
	struct matcher matcher = { .suppressions = suppressions };
	ARRAY(struct leak_edge) edges = { 0 };

	for (size_t i = 0; i < list->count; i++)
		list->rules[i] = match_whole(&matcher, &list->findings[i]);
	for (size_t i = 0; i < list->links.count; i++) {
		const struct finding *held = &list->findings[list->links.items[i].to];

		if (held->indirect_count == held->count)
			array_push(&edges, list->links.items[i]);
	}
	spread_suppressions(list->rules, list->count, edges.items, edges.count);
	array_free(&edges);
	matcher_free(&matcher);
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

static void add_findings(struct result *result, struct finding_list *list,
                         const struct suppressions *suppressions)
{
	struct finding **kept = xcalloc(list->count, sizeof(void *));

	find_links(list);
	match_rules(suppressions, list);
	for (size_t i = 0; i < list->count; i++) {
		const struct finding *finding = &list->findings[i];

		if (list->rules[i]) {
			suppression_count(list->rules[i], result, finding->count, finding->bytes);
			discount(&result->summary, finding);
		} else {
			kept[i] = result_add_finding(result, finding);
		}
	}
	for (size_t i = 0; i < list->links.count; i++) {
		struct leak_edge link = list->links.items[i];

		if (kept[link.from] && kept[link.to])
			result_link(result, kept[link.from], kept[link.to]);
	}
	free(kept);
}

/* Its elements are read apart. Any that are left in it are of a second member with that key. */
static void expect_long_array(struct json_reader *reader, struct json_object *root, const char *key)
{
	if (json_length_of(json_required(reader, root, key, json_type_array)))
		json_expect(reader, key, "the only list of findings");
}

static void read_all_but_findings(struct json_reader *reader, struct result *result,
                                  struct json_object *root, const struct suppressions *suppressions)
{
	expect_long_array(reader, root, "findings");
	struct json_object *processes = json_required(reader, root, "processes", json_type_array);
	struct json_object *gaps = json_required(reader, root, "incomplete", json_type_array);
	struct json_object *rules = json_member(reader, root, "suppressions", json_type_array);
	struct summary summary = read_summary(reader, root);
	uint64_t process_count = json_number_at(reader, root, "process_count");

	summary_add(&result->summary, &summary);
	read_coverage(reader, &result->coverage,
	              json_member(reader, root, "coverage", json_type_object));
	for (size_t i = 0; i < json_length_of(processes); i++)
		read_process(reader, result, json_object_array_get_idx(processes, i));
	if (process_count > json_length_of(processes))
		result->process_count += process_count - json_length_of(processes);
	for (size_t i = 0; i < json_length_of(gaps); i++)
		result_add_gap(result, json_text_in(reader, gaps, i, "incomplete"));
	suppressions_list(suppressions, result);
	for (size_t i = 0; i < json_length_of(rules); i++)
		read_rule(reader, result, json_object_array_get_idx(rules, i));
}

bool json_read_report(struct json_file *file, const struct suppressions *suppressions,
                      bool keeps_secrets, struct result *result, struct failure *failure)
{
	size_t count = file->elements.count;
	struct finding_list list = { .count = count,
		                     .findings = xcalloc(count, sizeof(struct finding)),
		                     .rules = xcalloc(count, sizeof(void *)) };
	bool needs_masking = !keeps_secrets && !json_object_object_get(file->root, "coverage");
	struct json_reader reader = { 0 };
	struct secrets secrets = { 0 };

	if (needs_masking) {
		secrets_add_environment(&secrets);
		mask_older_report(&secrets, file->root);
	}
	read_all_but_findings(&reader, result, file->root, suppressions);
	bool ok = read_findings(&reader, result, file, needs_masking ? &secrets : NULL, &list,
	                        failure) &&
	          finish(&reader, file->path, failure);

	if (ok)
		add_findings(result, &list, suppressions);
	secrets_free(&secrets);
	array_free(&list.holders);
	array_free(&list.links);
	free(list.rules);
	free(list.findings);
	return ok;
}

static call_list read_calls(struct json_reader *reader, struct json_object *object, const char *key)
{
	struct json_object *array = json_member(reader, object, key, json_type_array);
	call_list calls = { 0 };

	for (size_t i = 0; i < json_length_of(array); i++) {
		const char *call = json_text_in(reader, array, i, key);
		const char *mark = strrchr(call, '#');

		if (mark)
			array_push(&calls,
			           path_call_make(call, (size_t)(mark - call),
			                          (uint32_t)json_parse_hex(reader, mark + 1, key)));
		else
			json_expect(reader, key, "a list of FUNCTION#HASH");
	}
	return calls;
}

static void read_entry(struct json_reader *reader, struct json_object *object,
                       struct baseline *baseline)
{
	struct finding amounts = read_amounts(reader, object);
	const char *culprit = json_text_at(reader, object, "culprit");
	call_list calls = read_calls(reader, object, "calls");

	json_required(reader, object, "fingerprint", json_type_string);
	struct baseline_entry entry = {
		.kind = amounts.kind,
		.fingerprint = json_hex_at(reader, object, "fingerprint"),
		.count = amounts.count,
		.bytes = amounts.bytes,
		.function = json_text_at(reader, object, "function"),
		.file = json_text_at(reader, object, "file"),
		.statements = read_calls(reader, object, "statements"),
		.culprit = culprit ? path_call_make(culprit, strlen(culprit), 0)
		                   : (struct path_call){ 0 },
		.predates_culprits = !json_object_object_get_ex(object, "culprit", NULL),
	};

	if (calls.count > MAX_PATH_CALLS)
		json_expect(reader, "calls", "no more than six");
	for (size_t i = 0; i < calls.count && i < MAX_PATH_CALLS; i++)
		entry.path.calls[entry.path.count++] = calls.items[i];
	baseline_add(baseline, &entry);
	array_free(&entry.statements);
	array_free(&calls);
}

bool json_read_baseline(struct json_file *file, struct baseline *baseline, struct failure *failure)
{
	struct failure problem;
	struct json_reader reader = { .problem = &problem };

	expect_long_array(&reader, file->root, "baseline");
	if (reader.bad_key)
		return failure_set(failure, "%s is not a baseline: %s", file->path,
		                   problem.message);
	for (size_t i = 0; i < file->elements.count; i++) {
		struct json_object *entry;

		if (!json_file_element(file, i, &entry, failure))
			return false;
		read_entry(&reader, entry, baseline);
		json_object_put(entry);
		if (reader.bad_key)
			return failure_set(failure, "%s:%u: bad baseline entry: %s", file->path,
			                   json_file_line(file, file->elements.items[i]),
			                   problem.message);
	}
	return true;
}

bool json_is_baseline(const struct json_file *file)
{
	return json_object_object_get_ex(file->root, "baseline", NULL);
}
