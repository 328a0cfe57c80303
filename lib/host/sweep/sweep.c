#include "host/sweep/sweep.h"

#include "host/stacks/frame_text.h"
#include "host/stacks/site.h"
#include "host/sweep/blame.h"
#include "host/util/secrets.h"
#include "host/util/shell_words.h"

#include <inttypes.h>
#include <math.h>

enum {
	LIMIT_TO_CLEAN_RUN = 10,
	SHORTEST_LIMIT_SECONDS = 5,
	/* Which thread gets to allocate, and where, can differ from run to run. */
	ATTEMPTS = 3
};

struct sweep {
	const struct sweep_options *options;
	struct result *result;
	struct sweep_tally *tally;
	struct failure *failure;
	struct runner runner;
	struct observation clean;
	char *command;
	double limit_seconds;
	uint8_t *attempts; /* by target */
	uint64_t done;
};

static void add_gap(struct sweep *sweep, char *sentence)
{
	result_add_gap(sweep->result, sentence);
	free(sentence);
}

static void count_rules(struct result *result, const struct result *run)
{
	for (size_t i = 0; i < run->rules.count; i++)
		result_count_suppression(result, &run->rules.items[i]);
}

static void adopt_clean_run(struct sweep *sweep)
{
	const struct result *clean = &sweep->clean.result;
	struct result *result = sweep->result;

	result->summary = clean->summary;
	result->summary.unfreed_blocks -= clean->summary.lost_blocks;
	result->summary.unfreed_bytes -= clean->summary.lost_bytes;
	result->summary.errors = result->summary.lost_blocks = result->summary.lost_bytes = 0;
	for (size_t i = 0; i < clean->processes.count; i++)
		result_add_process(result, &clean->processes.items[i]);
	for (size_t i = 0; i < clean->incomplete.count; i++)
		result_add_gap(result, clean->incomplete.items[i]);
	coverage_merge(&result->coverage, &clean->coverage);
	count_rules(result, clean);
	for (size_t i = 0; i < clean->findings.count; i++) {
		const struct finding *finding = clean->findings.items[i];

		sweep->tally->clean_findings += !finding->advisory;
		if (finding->kind == FINDING_CRASH && !finding->advisory)
			result_add_gap(result, "The program crashes even when no allocation fails: "
			                       "fix that first, so that the rest can be swept.");
	}
	sweep->tally->stacks = sweep->clean.targets.count;
}

static bool run_clean(struct sweep *sweep)
{
	const struct sweep_options *options = sweep->options;
	double limit = options->timeout_seconds;

	if (!runner_start(&sweep->runner, options->record, 0, limit ? limit : INFINITY,
	                  sweep->failure))
		return false;
	const struct run *run = runner_wait(&sweep->runner);

	if (!run)
		return true;
	if (run->timed_out) {
		add_gap(sweep,
		        xasprintf("Even with no failed allocation, the program had not ended "
		                  "after %.3g s: raise --timeout.",
		                  limit));
		return true;
	}
	if (!observe(&sweep->clean, run, true, options->analysis, sweep->failure))
		return false;
	adopt_clean_run(sweep);
	sweep->limit_seconds =
		limit ? limit
		      : ceil(fmax(LIMIT_TO_CLEAN_RUN * run->seconds, SHORTEST_LIMIT_SECONDS));
	return true;
}

static bool start_trial(struct sweep *sweep, size_t index)
{
	struct record_options options = sweep->options->record;

	options.heap.fail_stack = sweep->clean.targets.items[index].key;
	sweep->attempts[index]++;
	return runner_start(&sweep->runner, options, index, sweep->limit_seconds, sweep->failure);
}

static char *repeat_command(const struct sweep *sweep, const struct target *target, bool by_number)
{
	char *option = by_number ? xasprintf("--fail-at=%" PRIu64, target->request)
	                         : xasprintf("--fail-stack=%#" PRIx64, target->key);

	return reconcat(option, "heaptrace check", sweep->options->record_words, " ", option,
	                " -- ", sweep->command, NULL);
}

static void judge_trial(struct sweep *sweep, const struct run *run, const struct observation *seen)
{
	const struct target *target = &sweep->clean.targets.items[run->tag];
	bool numbers_repeat = seen->has_one_thread && sweep->clean.has_one_thread &&
	                      seen->failed.request == target->request;
	char *command = repeat_command(sweep, target, numbers_repeat);
	struct trial trial = { &sweep->clean, seen, command,
		               run->timed_out ? sweep->limit_seconds : 0 };

	if (blame_trial(sweep->result, &trial))
		sweep->tally->faulty++;
	else
		sweep->tally->handled++;
	count_rules(sweep->result, &seen->result);
	free(command);
}

static void note_missed(struct sweep *sweep, const struct target *target)
{
	const struct frame *site = stack_site(target->stack);
	char *name = site->function ? frame_description(site) : xstrdup("an unnamed function");

	add_gap(sweep, xasprintf("An allocation in %s was not tried, as later runs did not make it "
	                         "again: have each run do the same.",
	                         name));
	free(name);
}

static bool finish_trial(struct sweep *sweep, const struct run *run)
{
	struct observation seen;
	bool observed = observe(&seen, run, false, sweep->options->analysis, sweep->failure);
	bool has_failed = seen.failed.request;
	size_t index = run->tag;

	if (has_failed)
		judge_trial(sweep, run, &seen);
	observation_free(&seen);
	if (!observed)
		return false;
	if (!has_failed && !run->timed_out && sweep->attempts[index] < ATTEMPTS)
		return start_trial(sweep, index);
	if (!has_failed)
		note_missed(sweep, &sweep->clean.targets.items[index]);
	sweep->options->on_progress(++sweep->done, sweep->clean.targets.count);
	return true;
}

static bool run_trials(struct sweep *sweep)
{
	struct runner *runner = &sweep->runner;
	size_t count = sweep->clean.targets.count;

	sweep->attempts = xcalloc(count, sizeof *sweep->attempts);
	for (size_t next = 0;;) {
		while (next < count && runner->running < runner->jobs && !runner->interrupted)
			if (!start_trial(sweep, next++))
				return false;
		const struct run *run = runner_wait(runner);

		if (!run)
			return true;
		if (!finish_trial(sweep, run))
			return false;
	}
}

static char *shown_command(char *const command[], bool keeps_secrets)
{
	const char *const *words = (const char *const *)command;
	size_t count = (size_t)countargv(command);
	struct secrets secrets = { 0 };

	if (keeps_secrets)
		return shell_words(words, count);
	secrets_add_environment(&secrets);
	char **masked = secrets_mask_command(&secrets, words, count);
	char *line = shell_words((const char *const *)masked, count);

	freeargv(masked);
	secrets_free(&secrets);
	return line;
}

bool sweep_run(const struct sweep_options *options, char *const command[], struct result *result,
               struct sweep_tally *tally, struct failure *failure)
{
	struct sweep sweep = { options, result, tally, .failure = failure };

	if (!runner_open(&sweep.runner, command, options->jobs, failure))
		return false;
	sweep.command = shown_command(command, options->record.keeps_secrets);
	bool succeeded = run_clean(&sweep) && run_trials(&sweep);

	if (sweep.runner.interrupted)
		add_gap(&sweep, xasprintf("The sweep was interrupted after %" PRIu64 " of %" PRIu64
		                          " allocation stacks: let it finish.",
		                          sweep.done, tally->stacks));
	runner_close(&sweep.runner);
	observation_free(&sweep.clean);
	free(sweep.attempts);
	free(sweep.command);
	return succeeded;
}
