#include "situations.h"

#include "host/util/memory.h"
#include "marks.h"

static bool is_gated(struct json_object *finding)
{
	return json_object_get_boolean(json_at(finding, "/gated"));
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Of any kind but a leak, so that a new kind of finding cannot pass unseen. */
static char *gated_errors(struct json_object *report)
{
	ARRAY(const char *) kinds = { 0 };
	char *list = xstrdup("");

	for (size_t i = 0; i < json_length(report, "/findings"); i++) {
		struct json_object *finding = json_item(report, "/findings", i);
		const char *kind = json_text(finding, "/kind");

		if (is_gated(finding) && strcmp(kind, "leak") != 0)
			array_push(&kinds, kind);
	}
	if (kinds.count)
		qsort(kinds.items, kinds.count, sizeof *kinds.items, compare_texts);
	for (size_t i = 0; i < kinds.count; i++)
		list = reconcat(list, list, i ? " " : "", kinds.items[i], NULL);
	array_free(&kinds);
	return list;
}

static void check_stacks(const struct situation *situation, struct json_object *report)
{
	size_t checked = 0;

	for (size_t i = 0; i < json_length(report, "/findings"); i++) {
		struct json_object *finding = json_item(report, "/findings", i);
		const char *stack = json_length(finding, "/stack") ? "/stack" : "/detected_stack";

		if (!is_gated(finding))
			continue;
		assert_names_line_in(finding, stack, situation->source, "SITE */");
		checked++;
	}
	assert_int_not_equal(checked, 0);
	run_expecting(0, "findings_name.sh report.json \"$SOURCE\" %s",
	              situation->functions ? situation->functions : "");
}

static void check_report(const struct situation *situation)
{
	bool fails = situation->errors || situation->lost_blocks;
	int unless_failing = situation->incomplete ? 3 : 0;
	struct json_object *report = json_from(fails ? 1 : unless_failing,
	                                       "heaptrace report --json t.bin | tee report.json");
	char *errors = gated_errors(report);

	assert_string_equal(errors, situation->errors ? situation->errors : "");
	free(errors);
	/* Without a scan both are null, which reads as 0. */
	if (situation->lost_blocks >= 0) {
		assert_int_equal(json_object_get_int(json_at(report, "/summary/lost_blocks")),
		                 situation->lost_blocks);
		assert_int_equal(json_object_get_int(json_at(report, "/summary/lost_bytes")),
		                 situation->lost_bytes);
	}
	if (situation->incomplete)
		assert_contains(json_text(report, "/incomplete/0"), situation->incomplete);
	else if (!situation->errors)
		assert_int_equal(json_length(report, "/incomplete"), 0);
	if (fails)
		check_stacks(situation, report);
}

static struct outcome run_under(const struct situation *situation, const char *recorder)
{
	return run_expecting(situation->status, "ulimit -c 0; %s exec %s %s",
	                     situation->prepare ? situation->prepare : "", recorder,
	                     situation->command ? situation->command : "./app");
}

static void check_situation(void **state)
{
	static const char *const recorders[] = { "heaptrace record -o t.bin",
		                                 "heaptrace record -o t.bin --mode=release" };
	const struct situation *situation = *state;
	bool misuses_heap = situation->debug_only ||
	                    (situation->errors && strcmp(situation->errors, "crash") != 0);

	if (situation->builds_if && run("%s", situation->builds_if).status)
		skip();
	char *source = concat(getenv("PROGRAMS"), "/", situation->source, NULL);
	char *flags = concat("-O1 ", situation->flags, NULL);

	setenv("SOURCE", source, true);
	build_program(situation->source, flags);
	free(source);
	free(flags);
	if (situation->needs && run("%s", situation->needs).status)
		skip();
#ifdef __SANITIZE_ADDRESS__
	/* A sanitized heaptrace refuses to start behind another allocator. */
	if (situation->prepare && strstr(situation->prepare, "LD_PRELOAD"))
		skip();
#endif
	struct outcome alone = misuses_heap ? (struct outcome){ 0 } : run_under(situation, "");

	for (size_t i = 0; i < (misuses_heap ? 1 : COUNT_OF(recorders)); i++) {
		struct outcome recorded = run_under(situation, recorders[i]);

		if (!misuses_heap) {
			assert_string_equal(recorded.out, alone.out);
			assert_contains(recorded.err, alone.err);
		}
		check_report(situation);
	}
}

int run_situations(const struct situation *situations, size_t count, const char *pattern)
{
	struct CMUnitTest *tests = xcalloc(count, sizeof *tests);

	for (size_t i = 0; i < count; i++) {
		const struct situation *situation = &situations[i];

		tests[i] = (struct CMUnitTest){
			xasprintf("%s: %s %s", situation->source,
			          situation->command ? situation->command : "./app",
			          situation->flags ? situation->flags : ""),
			check_situation, scratch_enter, scratch_leave, (void *)situation
		};
	}
	if (pattern)
		cmocka_set_test_filter(pattern);
	/* cmocka_run_group_tests() takes only an array of fixed size. */
	int failures = _cmocka_run_group_tests("situations", tests, count, NULL, NULL);

	for (size_t i = 0; i < count; i++)
		free((char *)tests[i].name);
	free(tests);
	return failures != 0;
}
