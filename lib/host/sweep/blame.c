#include "host/sweep/blame.h"

#include <stdio.h>

static uint64_t identity_of(const struct finding *finding)
{
	const struct stack *stack = finding_stack(finding);

	return stack ? stack->identity : 0;
}

static bool clean_run_showed(const struct result *clean, const struct finding *finding)
{
	for (size_t i = 0; i < clean->findings.count; i++)
		if (clean->findings.items[i]->kind == finding->kind &&
		    identity_of(clean->findings.items[i]) == identity_of(finding))
			return true;
	return false;
}

/* A run that is merely cut short prints the beginning of what the clean run did. */
static bool gave_message(const struct trial *trial)
{
	const struct observation *seen = trial->seen;

	return seen->output_size > trial->clean->output_size ||
	       memcmp(seen->output, trial->clean->output, seen->output_size) != 0;
}

static bool is_abort(const struct observation *seen, const struct finding *finding)
{
	for (size_t i = 0; i < seen->aborts.count; i++)
		if (seen->aborts.items[i] == finding)
			return true;
	return false;
}

/* libc too aborts with a message, when it finds memory damaged. */
static bool is_libc_check(const struct stack *stack)
{
	static const char *const checks[] = {
		"__stack_chk_fail", "__fortify_fail", "__libc_message",
		"__libc_free",      "cfree",          "free"
	};

	for (; stack && !stack->frame->is_own; stack = stack->caller)
		for (size_t i = 0; i < COUNT_OF(checks); i++)
			if (stack->frame->function &&
			    strcmp(stack->frame->function, checks[i]) == 0)
				return true;
	return false;
}

/*
 * A program may print an error and exit without freeing what main holds, and that is not reported.
 * Blocks lost within the call that failed are, and so are those that an attempted clean-up missed.
 */
static bool is_abandoned_on_purpose(const struct trial *trial, const struct finding *leak)
{
	const struct observation *seen = trial->seen;

	return seen->exited_with_error && gave_message(trial) && !seen->cleaned_up &&
	       !share_call_from_main(leak->first.stack, seen->failed.stack);
}

static bool is_to_blame(const struct trial *trial, const struct finding *finding)
{
	if (finding->advisory || clean_run_showed(&trial->clean->result, finding))
		return false;
	if (is_abort(trial->seen, finding))
		return !trial->hung_seconds &&
		       (!gave_message(trial) || is_libc_check(finding->first.detected_stack));
	if (finding_is_leak(finding))
		return !trial->hung_seconds && !is_abandoned_on_purpose(trial, finding);
	return true;
}

static struct finding *add_finding(struct result *result, const struct trial *trial,
                                   struct finding finding)
{
	const struct target *failed = &trial->seen->failed;

	finding.first.injection =
		(struct injection){ failed->request, failed->stack, trial->command };
	if (finding.kind == FINDING_LEAK) {
		result->summary.unfreed_blocks += finding.count;
		result->summary.unfreed_bytes += finding.bytes;
		result->summary.lost_blocks += finding.count;
		result->summary.lost_bytes += finding.bytes;
	} else if (!finding_is_leak(&finding)) {
		result->summary.errors += finding.count;
	}
	return result_copy_finding(result, &finding);
}

/* A hung run is ended with SIGABRT, whose stack shows where it hung. */
static void add_hang(struct result *result, const struct trial *trial)
{
	const struct observation *seen = trial->seen;
	struct finding hang = { .kind = FINDING_HANG, .count = 1 };

	for (size_t i = 0; i < seen->aborts.count; i++)
		if (!seen->aborts.items[i]->advisory)
			hang.first = seen->aborts.items[i]->first;
	snprintf(hang.first.description, sizeof hang.first.description,
	         "the program had not ended after %.3g s", trial->hung_seconds);
	add_finding(result, trial, hang);
}

static void add_gaps(struct result *result, const struct trial *trial)
{
	const struct result *clean = &trial->clean->result;
	const struct result *seen = &trial->seen->result;

	for (size_t i = 0; i < seen->incomplete.count; i++) {
		const char *gap = seen->incomplete.items[i];
		bool is_known = false;

		for (size_t j = 0; j < clean->incomplete.count; j++)
			is_known |= strcmp(clean->incomplete.items[j], gap) == 0;
		if (is_known)
			continue;
		char *sentence = xasprintf("Under `%s`: %s", trial->command, gap);

		result_add_gap(result, sentence);
		free(sentence);
	}
}

/* `copies` leads from the ID of each of the run's findings to its copy. */
static void link_leaks(struct result *result, const struct result *seen,
                       const struct id_map *copies)
{
	for (size_t i = 0; i < seen->findings.count; i++) {
		const struct finding *finding = seen->findings.items[i];
		const uint64_t *holder = id_map_find(copies, finding->id);

		for (size_t j = 0; holder && j < finding->held.count; j++) {
			const uint64_t *held = id_map_find(copies, finding->held.items[j]->id);

			if (held)
				result_link(result, (struct finding *)*holder,
				            (struct finding *)*held);
		}
	}
}

size_t blame_trial(struct result *result, const struct trial *trial)
{
	const struct result *seen = &trial->seen->result;
	struct id_map copies = { 0 };

	for (size_t i = 0; i < seen->findings.count; i++) {
		const struct finding *finding = seen->findings.items[i];

		if (is_to_blame(trial, finding))
			*id_map_slot(&copies, finding->id) =
				(uintptr_t)add_finding(result, trial, *finding);
	}
	size_t count = copies.count + (trial->hung_seconds != 0);

	link_leaks(result, seen, &copies);
	id_map_free(&copies);
	if (trial->hung_seconds)
		add_hang(result, trial);
	else
		add_gaps(result, trial);
	return count;
}
