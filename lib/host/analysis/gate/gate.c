#include "host/analysis/gate/gate.h"

#include "shared/base/invariant.h"

/* Within a kind, leaks that have a root come before those that are only lost through others. */
static int severity_rank(const struct finding *finding)
{
	bool is_all_indirect = finding->indirect_count == finding->count;

	return 2 * finding_kinds[finding->kind].rank + is_all_indirect;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;
	const int orders[] = {
		ORDER(b->gated, a->gated),
		ORDER(a->advisory, b->advisory),
		ORDER(severity_rank(a), severity_rank(b)),
		finding_is_leak(a) ? ORDER(b->bytes, a->bytes) : 0,
		ORDER(b->count, a->count),
		ORDER(a->first.request, b->first.request),
		/* A stray read often only follows from the write before it. */
		ORDER(a->first.is_read, b->first.is_read),
	};

	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (orders[i])
			return orders[i];
	return ORDER(a->id, b->id);
}

static int by_index(const void *left, const void *right)
{
	return ORDER((*(struct finding *const *)left)->index,
	             (*(struct finding *const *)right)->index);
}

static void sort(struct finding **findings, size_t count, int (*order)(const void *, const void *))
{
	if (count > 1)
		qsort(findings, count, sizeof(struct finding *), order);
}

static void sort_findings(struct result *result)
{
	sort(result->findings.items, result->findings.count, worst_first);
	for (size_t i = 0; i < result->findings.count; i++)
		result->findings.items[i]->index = i;
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];

		sort(finding->holders.items, finding->holders.count, by_index);
		sort(finding->held.items, finding->held.count, by_index);
	}
}

static void adopt_held(struct finding *root, const struct finding *holder)
{
	for (size_t i = 0; i < holder->held.count; i++) {
		struct finding *held = holder->held.items[i];

		if (!held->root && held->indirect_count == held->count &&
		    held->gated == root->gated && held->novelty == root->novelty) {
			held->root = root;
			array_push(&root->below, held);
		} else if (holder == root) {
			array_push(&root->below, held);
		}
	}
}

static void find_roots(struct result *result)
{
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *root = result->findings.items[i];

		if (root->indirect_count == root->count)
			continue;
		adopt_held(root, root);
		for (size_t j = 0; j < root->below.count; j++)
			if (root->below.items[j]->root == root)
				adopt_held(root, root->below.items[j]);
	}
}

static void measure_budgets(struct result *result, const struct gate *gate)
{
	uint64_t leaked = 0;

	for (size_t i = 0; i < result->findings.count; i++) {
		const struct finding *finding = result->findings.items[i];

		if (finding_is_leak(finding) && !finding->advisory)
			leaked += finding->bytes - finding->known_bytes;
	}
	memcpy(result->budgets, gate->budgets, sizeof result->budgets);
	result->budgets[BUDGET_LEAK_BYTES].actual = leaked;
	result->budgets[BUDGET_PEAK].actual = result->summary.peak_bytes;
	result->budgets[BUDGET_ALLOCATIONS].actual = result->summary.allocations;
}

static bool is_gated(const struct result *result, const struct gate *gate,
                     const struct finding *finding)
{
	const struct budget *leak_budget = &result->budgets[BUDGET_LEAK_BYTES];

	if (finding->advisory || finding->novelty == NOVELTY_KNOWN)
		return false;
	if (finding_is_leak(finding) && leak_budget->is_set)
		return budget_exceeded(leak_budget);
	return !(gate->tolerated_kinds >> finding->kind & 1);
}

void result_judge(struct result *result, const struct gate *gate)
{
	bool failed = false;

	if (gate->baseline) {
		/* Findings draw on the baseline in turn: the inputs' order must not matter. */
		sort_findings(result);
		baseline_compare(gate->baseline, result);
	}
	measure_budgets(result, gate);
	for (size_t i = 0; i < BUDGET_COUNT; i++)
		failed |= budget_exceeded(&result->budgets[i]);
	for (size_t i = 0; i < result->findings.count; i++) {
		struct finding *finding = result->findings.items[i];

		finding->gated = is_gated(result, gate, finding);
		failed |= finding->gated;
		if (finding->kind == FINDING_CRASH && !finding->gated && !finding->advisory &&
		    !finding->first.injection.request)
			result_add_gap(result, "A process crashed before its leak scan: fix the "
			                       "crash, or leave the program out with --skip.");
	}
	sort_findings(result);
	find_roots(result);
	if (failed)
		result->verdict = VERDICT_FAIL;
	else
		result->verdict = result->incomplete.count ? VERDICT_INCOMPLETE : VERDICT_PASS;
}

size_t result_gated_count(const struct result *result)
{
	size_t count = 0;

	while (count < result->findings.count && result->findings.items[count]->gated)
		count++;
	invariant(count == result->findings.count ||
	          !result->findings.items[result->findings.count - 1]->gated);
	return count;
}
