#include "cli/gate_options.h"

#include "cli/progress.h"
#include "host/load/inputs.h"
#include "host/stacks/site.h"
#include "host/util/text.h"
#include "shared/base/number.h"

#include <strings.h>

/* Words for several kinds at once. */
enum {
	KINDS_ALL,
	KINDS_NONE,
	KINDS_ERRORS,
	KIND_SET_COUNT
};

static const char *const kind_set_names[KIND_SET_COUNT] = {
	[KINDS_ALL] = "all", [KINDS_NONE] = "none", [KINDS_ERRORS] = "errors"
};

/* "leak" comes first, being the one most often named. */
static const char *kind_choice(size_t index)
{
	if (!index)
		return finding_kind_name(FINDING_LEAK);
	size_t kind = index > FINDING_LEAK ? index : index - 1;

	return kind < FINDING_KIND_COUNT ? finding_kind_name((enum finding_kind)kind) : NULL;
}

static const char *fail_on_choice(size_t index)
{
	return index < KIND_SET_COUNT ? kind_set_names[index] : kind_choice(index - KIND_SET_COUNT);
}

static uint32_t kinds_but_leaks(void)
{
	uint32_t kinds = 0;

	for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++)
		if (!kind_has_class(kind, FINDING_CLASS_LEAK))
			kinds |= 1U << kind;
	return kinds;
}

static bool add_kind(const char *word, uint32_t *kinds)
{
	enum finding_kind kind;

	if (strcasecmp(word, kind_set_names[KINDS_ALL]) == 0)
		*kinds = UINT32_MAX;
	else if (strcasecmp(word, kind_set_names[KINDS_ERRORS]) == 0)
		*kinds |= kinds_but_leaks();
	else if (finding_kind_parse(word, &kind))
		/* Imported traces have no scan, so their leaks go by the other name. */
		*kinds |= 1U << kind | (kind == FINDING_LEAK ? 1U << FINDING_UNFREED : 0);
	else
		return strcasecmp(word, kind_set_names[KINDS_NONE]) == 0;
	return true;
}

static const char *set_fail_on(void *settings, const char *value)
{
	static char *expected;
	struct gate_options *options = settings;
	char *list = xstrdup(value);
	bool ok = true;

	for (char *rest = list; ok && rest;) {
		rest += strspn(rest, " ");
		ok = add_kind(strsep(&rest, ","), &options->failing_kinds);
	}
	free(list);
	options->gate.tolerated_kinds = ~options->failing_kinds;
	if (ok)
		return NULL;
	free(expected);
	expected = text_list(kind_choice, "and");
	expected = reconcat(expected, "all, none, errors, or a list of ", expected, NULL);
	return expected;
}

static const char *set_byte_budget(void *target, const char *value)
{
	struct budget *budget = target;

	budget->is_set = true;
	return parse_size(value, &budget->limit) ? NULL : "a size such as 4096, 64K or 1.5MiB";
}

static const char *set_count_budget(void *target, const char *value)
{
	struct budget *budget = target;

	budget->is_set = true;
	return parse_count(value, &budget->limit) ? NULL : "a whole number";
}

static const char *append_text(void *texts, const char *value)
{
	array_push((text_array *)texts, value);
	return NULL;
}

static const char *add_wrapper(void *settings, const char *value)
{
	(void)settings;
	site_add_wrapper(value);
	return NULL;
}

static const struct option_spec gate_option_table[] = {
	{ "fail-on", "KIND,...", "the findings that fail: all (the default), none, errors, leak...",
	  .set = set_fail_on, .choice = fail_on_choice, .completion = COMPLETE_CHOICE_LIST },
	{ "suppressions", "FILE", "LeakSanitizer or Valgrind rules; may be repeated",
	  .set = append_text, .offset = offsetof(struct gate_options, suppression_files),
	  .completion = COMPLETE_FILE },
	{ "baseline", "FILE", "fail only on what is new or has grown since this report",
	  .set = append_text, .offset = offsetof(struct gate_options, baseline_files),
	  .completion = COMPLETE_FILE },
	{ "only", "GLOB", "gate only the programs that match; may be repeated", .set = append_text,
	  .offset = offsetof(struct gate_options, analysis.only), .completion = COMPLETE_FILE },
	{ "skip", "GLOB", "do not gate the programs that match; may be repeated",
	  .set = append_text, .offset = offsetof(struct gate_options, analysis.skip),
	  .completion = COMPLETE_FILE },
	{ "wrapper", "GLOB", "blame the callers of these allocating functions; may be repeated",
	  .set = add_wrapper },
	{ "gate-deaths", NULL, "also gate children that die on purpose, as in death tests",
	  .set = cli_set_flag, .offset = offsetof(struct gate_options, analysis.gates_deaths) },
	{ "max-leak-bytes", "SIZE", "let leaks pass up to this total, such as 64K",
	  .set = set_byte_budget,
	  .offset = offsetof(struct gate_options, gate.budgets[BUDGET_LEAK_BYTES]) },
	{ "max-peak", "SIZE", "fail if a process's heap grows beyond this", .set = set_byte_budget,
	  .offset = offsetof(struct gate_options, gate.budgets[BUDGET_PEAK]) },
	{ "max-allocations", "N", "fail if there are more allocations than this",
	  .set = set_count_budget,
	  .offset = offsetof(struct gate_options, gate.budgets[BUDGET_ALLOCATIONS]) },
	KEEP_SECRETS_OPTION(offsetof(struct gate_options, analysis.keeps_secrets)),
	{ 0 },
};

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	progress_show("Reading events", done, total);
}

void add_gate_options(struct cli_options *cli, struct gate_options *options)
{
	options->analysis.on_progress = show_progress;
	cli_add(cli, gate_option_table, options);
}

bool gate_options_load(struct gate_options *options)
{
	struct failure failure;
	bool ok = true;

	options->analysis.suppressions = &options->suppressions;
	for (size_t i = 0; ok && i < options->suppression_files.count; i++)
		ok = load_suppressions(&options->suppressions, options->suppression_files.items[i],
		                       &failure);
	for (size_t i = 0; ok && i < options->baseline_files.count; i++) {
		ok = load_baseline(&options->baseline, options->baseline_files.items[i],
		                   &options->analysis, &failure);
		options->gate.baseline = &options->baseline;
	}
	if (!ok)
		cli_message("%s", failure.message);
	return ok;
}

void gate_options_free(struct gate_options *options)
{
	array_free(&options->analysis.only);
	array_free(&options->analysis.skip);
	array_free(&options->suppression_files);
	array_free(&options->baseline_files);
	suppressions_free(&options->suppressions);
	baseline_free(&options->baseline);
}

int verdict_status(enum verdict verdict)
{
	static const int statuses[] = {
		[VERDICT_PASS] = EXIT_PASS,
		[VERDICT_FAIL] = EXIT_FAIL,
		[VERDICT_INCOMPLETE] = EXIT_INCOMPLETE,
	};

	return statuses[verdict];
}
