#include "cli/gate_options.h"

#include "cli/progress.h"
#include "host/load/inputs.h"
#include "shared/base/number.h"

#include <strings.h>

static const struct cli_option gate_options[] = {
	{ "fail-on", 0, "KIND,...",
	  "the findings that fail: all (the default), none, errors, leak..." },
	{ "suppressions", 0, "FILE", "LeakSanitizer or Valgrind rules; may be repeated" },
	{ "baseline", 0, "FILE", "fail only on what is new or has grown since this report" },
	{ "only", 0, "GLOB", "gate only the programs that match; may be repeated" },
	{ "skip", 0, "GLOB", "do not gate the programs that match; may be repeated" },
	{ "max-leak-bytes", 0, "SIZE", "let leaks pass up to this total, such as 64K" },
	{ "max-peak", 0, "SIZE", "fail if a process's heap grows beyond this" },
	{ "max-allocations", 0, "N", "fail if there are more allocations than this" },
	{ 0 },
};

static bool add_kind(const char *word, uint32_t *kinds)
{
	enum finding_kind kind;

	if (strcasecmp(word, "all") == 0)
		*kinds = UINT32_MAX;
	else if (strcasecmp(word, "errors") == 0)
		*kinds |= (1U << FINDING_LEAK) - 1;
	else if (finding_kind_parse(word, &kind))
		/* Imported traces have no scan, so their leaks go by the other name. */
		*kinds |= 1U << kind | (kind == FINDING_LEAK ? 1U << FINDING_UNFREED : 0);
	else
		return strcasecmp(word, "none") == 0;
	return true;
}

static const char *set_fail_on(struct gate_options *options, const char *value)
{
	char *list = xstrdup(value);
	bool ok = true;

	for (char *rest = list; ok && rest;) {
		rest += strspn(rest, " ");
		ok = add_kind(strsep(&rest, ","), &options->failing_kinds);
	}
	free(list);
	options->gate.tolerated_kinds = ~options->failing_kinds;
	return ok ? NULL
	          : "all, none, errors, or a list of leak, overflow, underflow, double-free, "
	            "invalid-free, mismatched-free, write-after-free, read-after-free, crash, hang "
	            "and unfreed";
}

static const char *set_budget(struct gate *gate, const char *name, const char *value)
{
	enum budget_kind kind = 0;

	while (strcmp(name, budget_name(kind)) != 0)
		kind++;
	gate->budgets[kind].is_set = true;
	if (kind == BUDGET_ALLOCATIONS)
		return parse_count(value, &gate->budgets[kind].limit) ? NULL : "a whole number";
	return parse_size(value, &gate->budgets[kind].limit) ? NULL
	                                                     : "a size such as 4096, 64K or 1.5MiB";
}

static const char *set_option(void *settings, const char *name, const char *value)
{
	struct gate_options *options = settings;

	if (strcmp(name, "fail-on") == 0)
		return set_fail_on(options, value);
	if (strcmp(name, "suppressions") == 0)
		array_push(&options->suppression_files, value);
	else if (strcmp(name, "baseline") == 0)
		array_push(&options->baseline_files, value);
	else if (strcmp(name, "only") == 0)
		array_push(&options->analysis.only, value);
	else if (strcmp(name, "skip") == 0)
		array_push(&options->analysis.skip, value);
	else
		return set_budget(&options->gate, name, value);
	return NULL;
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	(void)context;
	progress_show("Reading events", done, total);
}

struct cli_group gate_option_group(struct gate_options *options)
{
	options->analysis.on_progress = show_progress;
	return (struct cli_group){ gate_options, set_option, options };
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
