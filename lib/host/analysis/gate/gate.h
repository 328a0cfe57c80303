/* Decides which findings count, and so the verdict. */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/analysis/result.h"

/* Zeroed, it fails on every finding and has no budgets. */
struct gate {
	uint32_t tolerated_kinds; /* a bit for each enum finding_kind that does not fail */
	struct budget budgets[BUDGET_COUNT];
	const struct baseline *baseline; /* or NULL; must outlive the result's printing */
};

/* Once all is added: sorts the findings, worst first, and fills in what result.h leaves to it. */
void result_judge(struct result *result, const struct gate *gate);
/* The gated findings stand first. */
size_t result_gated_count(const struct result *result);

static inline bool budget_exceeded(const struct budget *budget)
{
	return budget->is_set && budget->actual > budget->limit;
}
