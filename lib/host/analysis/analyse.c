#include "host/analysis/analyse.h"

#include "host/analysis/gate/death_tests.h"
#include "host/analysis/gate/gated_processes.h"
#include "host/analysis/leaks.h"
#include "host/analysis/profile/profiler.h"
#include "host/analysis/rerun.h"
#include "host/analysis/window_pass.h"
#include "host/trace/ownership.h"
#include "host/trace/totals.h"
#include "host/util/hash.h"
#include "host/util/shell_words.h"
#include "shared/base/invariant.h"

#include <signal.h>
#include <stdio.h>

static struct finding finding_of_error(struct process_pass *pass, const struct heap_error *error)
{
	struct trace_stacks *stacks = &pass->trace->stacks;
	bool frees_whole_block =
		error->kind == ERROR_DOUBLE_FREE || error->kind == ERROR_MISMATCHED_FREE;
	bool is_expected = pass->expected_death && error->kind == ERROR_CRASH;
	struct finding finding = {
		.kind = (enum finding_kind)error->kind,
		.advisory = !pass->gated || is_expected,
		.expected_death = is_expected,
		.count = 1,
		.bytes = error->size,
		.first = { .request = error->request,
		           .address = error->address,
		           .size = error->size,
		           .offset = error->offset,
		           .has_offset = error->request && (error->offset || !frees_whole_block),
		           .is_read = error->is_read,
		           .moment = error->moment,
		           .allocated_by = error->allocated_by,
		           .released_by = error->released_by,
		           .length = error->length,
		           .bytes_known = (uint8_t)process_error_bytes(pass->process),
		           .predates_culprits = pass->process->accesses == ACCESSES_UNKNOWN,
		           .stack = trace_stacks_get(stacks, error->stack),
		           .free_stack = trace_stacks_get(stacks, error->free_stack),
		           .detected_stack = trace_stacks_get(stacks, error->detected_stack),
		           .command = pass->command,
		           .directory = pass->process->directory },
	};

	memcpy(finding.first.bytes, error->bytes, sizeof error->bytes);
	describe_error(error, finding.first.description);
	return finding;
}

/*
 * Release 0.1 caught accesses on only some blocks of a stack. In its traces, damage that guard
 * bytes show in the other blocks is taken for the same bug as the access that was caught.
 */
static void join_known_culprit(struct process_pass *pass, const struct heap_error *error,
                               struct finding *finding)
{
	uint64_t key = hash_number(error->kind, error->stack);

	if (error->moment == MOMENT_ACCESS && !error->is_read) {
		uint64_t *kept = id_map_slot(&pass->culprits, key);

		*kept = (uintptr_t)xrealloc((void *)*kept, sizeof finding->first);
		*(struct example *)*kept = finding->first;
	} else if (!finding_culprit(finding) && id_map_find(&pass->culprits, key)) {
		finding->first = *(struct example *)*id_map_find(&pass->culprits, key);
	}
}

/* A block counts once for a finding, however many of the culprit's instructions touch it. */
static struct finding *keep_error(struct process_pass *pass, const struct finding *finding)
{
	bool is_repeat = finding->first.moment == MOMENT_ACCESS && finding->first.request &&
	                 !finding->first.predates_culprits &&
	                 (*id_map_slot(&pass->misused_blocks,
	                               hash_number(finding_id(finding), finding->first.request)))++;
	struct finding counted = *finding;

	if (is_repeat)
		counted.count = counted.bytes = 0;
	if (!finding->expected_death)
		pass->summary.errors += counted.count;
	return result_add_finding(pass->trace->result, &counted);
}

/*
 * Names the tests of the error and of its block, and returns the one to run again. Damage that a
 * later check noticed says nothing of the test that happened to be running then.
 */
static const struct trace_test *name_tests(struct process_pass *pass, struct finding *finding)
{
	const struct trace_test *running = test_of_next_error(&pass->tests);
	const struct trace_test *allocating = test_of_request(&pass->tests, finding->first.request);

	if (!finding_culprit(finding) && finding->first.moment != MOMENT_FREE &&
	    finding->first.request)
		running = NULL;
	name_list_add(&finding->tests, running ? running->name : NULL);
	name_list_add(&finding->tests, allocating ? allocating->name : NULL);
	name_list_add(&finding->labels, pass->process->label);
	return running ? running : allocating;
}

static void add_error(struct process_pass *pass, const struct heap_error *error)
{
	const struct analysis_options *options = pass->trace->options;
	struct finding finding = finding_of_error(pass, error);
	struct finding *kept = NULL;
	char *rerun = rerun_command(pass->process, name_tests(pass, &finding));

	finding.first.rerun = rerun;
	if (finding.first.predates_culprits)
		join_known_culprit(pass, error, &finding);
	const struct suppression *rule = suppressions_match_error(&pass->matcher, &finding);

	if (rule) {
		suppression_count(rule, pass->trace->result, 1, error->size);
	} else {
		kept = keep_error(pass, &finding);
		pass->crashed |= error->kind == ERROR_CRASH;
	}
	if (options->on_error)
		options->on_error(options->context, pass->id, error, kept);
	free(rerun);
}

static void scan_result_free(struct scan_result *scan)
{
	array_free(&scan->lost);
	array_free(&scan->links);
	*scan = (struct scan_result){ 0 };
}

static void take_note(struct process_pass *pass, const struct trace_note *note)
{
	struct scan_result *scan = &pass->scan_under_way;

	switch (note->kind) {
	case NOTE_ERROR:
		add_error(pass, &note->error);
		break;
	case NOTE_FAILED:
		/* No test expects the death that an injected failure brings. */
		pass->expected_death &= !note->failed.request;
		break;
	case NOTE_SCAN_BEGIN:
		scan_result_free(scan);
		scan->is_final = note->scan.snapshot == 0;
		break;
	case NOTE_LOST:
		array_push(&scan->lost,
		           (struct lost_block){ note->lost.request, note->lost.indirect });
		break;
	case NOTE_LINK:
		array_push(&scan->links, (struct lost_link){ note->link.from, note->link.to });
		break;
	case NOTE_SCAN_END:
		if (pass->scan.is_final && !scan->is_final)
			break;
		scan_result_free(&pass->scan);
		pass->scan = *scan;
		pass->scan.is_complete = true;
		*scan = (struct scan_result){ 0 };
		break;
	default:
		break;
	}
}

static void take_totals(struct summary *summary, const struct trace_totals *totals)
{
	summary->allocations = totals->allocations;
	summary->frees = totals->frees;
	summary->allocated_bytes = totals->allocated_bytes;
	summary->peak_bytes = totals->peak_bytes;
	summary->unfreed_blocks = totals->allocations - totals->frees;
	summary->unfreed_bytes = totals->live_bytes;
}

static void advance(struct trace_pass *trace, uint64_t events)
{
	const struct analysis_options *options = trace->options;

	trace->events_done += events;
	if (events && options->on_progress)
		options->on_progress(options->context, trace->events_done, trace->event_count);
}

/* The cursor's events come after those of the digest, which need not be present. */
static void read_events(struct process_pass *pass, const struct trace_digest *digest,
                        struct trace_cursor *cursor)
{
	struct trace_pass *trace = pass->trace;
	struct profiler *profiler = pass->gated ? trace->profiler : NULL;
	struct trace_totals totals = digest->totals;
	struct trace_batch batch;

	if (profiler && digest->is_bare) {
		trace->result->profile.omitted_calls += totals.allocations;
		profiler = NULL;
	}
	if (profiler)
		profiler_begin(profiler, pass->id);
	test_index_begin(&pass->tests, pass->process, digest);
	advance(trace, totals_events(&totals));
	while (trace_cursor_next(cursor, &batch)) {
		size_t count = batch.is_in_digest ? 0 : batch.count - (batch.note != NULL);

		invariant(!batch.note || batch.events[batch.count - 1].kind == EVENT_NOTE);
		totals_count(&totals, batch.events, count);
		test_index_take(&pass->tests, batch.events, count);
		if (profiler)
			profiler_count(profiler, batch.events, count);
		if (trace->window)
			window_pass_take(trace->window, &batch, trace_cursor_blocks(cursor));
		if (batch.note)
			take_note(pass, batch.note);
		advance(trace, count);
	}
	take_totals(&pass->summary, &totals);
	if (profiler)
		profiler_end(profiler, pass->command, trace_cursor_blocks(cursor));
}

static bool can_skip_events(const struct process_pass *pass)
{
	const struct trace_digest *digest = &pass->process->digests[DIGEST_VERDICT];

	return digest->is_present && pass->process->ending != ENDING_UNKNOWN &&
	       totals_events(&digest->totals) == pass->process->event_count &&
	       !pass->trace->window && !(pass->gated && pass->trace->profiler);
}

/* Returns the cursor, which has at least those live blocks that are to be reported. */
static struct trace_cursor *read_process(struct process_pass *pass)
{
	const struct trace_digest *digests = pass->process->digests;
	struct trace_cursor *cursor;

	if (can_skip_events(pass)) {
		cursor = trace_cursor_open_verdict(pass->trace->trace, pass->id);
		take_note(pass, &(struct trace_note){ .kind = NOTE_SCAN_BEGIN });
		read_events(pass, &digests[DIGEST_VERDICT], cursor);
		take_note(pass, &(struct trace_note){ .kind = NOTE_SCAN_END });
	} else {
		cursor = trace_cursor_open(pass->trace->trace, pass->id);
		read_events(pass, &digests[DIGEST_FOLDED], cursor);
	}
	return cursor;
}

static const char *program_name(const struct trace_process *process)
{
	if (process->command.count)
		return process->command.items[0];
	return process->executable ? process->executable : "The program";
}

static void add_gap(struct process_pass *pass, const char *separator, const char *reason)
{
	if (!pass->gated)
		return;
	const char *name = program_name(pass->process);
	char *sentence = strstr(reason, name) && *separator == ':'
	                         ? xstrdup(reason)
	                         : concat(name, separator, reason, NULL);

	result_add_gap(pass->trace->result, sentence);
	free(sentence);
}

/* Why the process's leaks are unknown, or NULL if that needs no sentence of its own. */
static const char *unmeasured_ending(const struct process_pass *pass)
{
	const struct trace_process *process = pass->process;

	switch (process->ending) {
	case ENDING_UNKNOWN:
		return "has no ending in the trace: report again once it has finished, or record "
		       "it again.";
	case ENDING_VANISHED:
		if (process->gaps.count)
			return NULL;
		return "was killed before its leak scan, most likely by SIGKILL: let it exit, or "
		       "stop it with SIGTERM.";
	case ENDING_OUTLIVED:
		return "was still running when the recording stopped: wait for it with --wait=all, "
		       "or leave it out with --skip.";
	default:
		break;
	}
	if (process->ending == ENDING_EXEC || process->mode == MODE_IMPORTED ||
	    pass->scan.is_final || pass->crashed || process->gaps.count)
		return NULL;
	if (process->ending == ENDING_SIGNAL && process->status == SIGABRT && process->error_count)
		return "was stopped at a heap error, before its leak scan: record it without "
		       "--on-error=abort.";
	if (process->ending == ENDING_SIGNAL)
		return "was killed by a signal before its leak scan: let it exit, or stop it with "
		       "SIGTERM or SIGINT.";
	return "ended without a leak scan, as by a bare system call: have it call exit or _exit.";
}

static bool was_not_recorded(const struct trace_process *process)
{
	return process->gaps.count && !process->modules.count && !process->event_count;
}

/* Whatever a helper starts while we cannot see it may be the user's program. */
static void add_helper_gap(struct process_pass *pass)
{
	const struct trace_process *process = pass->process;
	const char *name = program_name(process);
	char *sentence = NULL;

	/* Traces of release 0.1 keep their verdicts. */
	if (process->accesses == ACCESSES_UNKNOWN ||
	    process_is_named(process, &pass->trace->options->skip))
		return;
	if (process->ending == ENDING_OUTLIVED)
		sentence = concat(name,
		                  " was left running, and may start programs unseen: wait for "
		                  "it with --wait=all, or name it in --skip.",
		                  NULL);
	else if (was_not_recorded(process))
		sentence = concat(name,
		                  " may have started programs unseen: name it in --skip if it "
		                  "starts none of yours. ",
		                  process->gaps.items[0], NULL);
	if (sentence)
		result_add_gap(pass->trace->result, sentence);
	free(sentence);
}

static void add_coverage(struct coverage *coverage, const struct trace_process *process)
{
	if (!was_not_recorded(process))
		coverage_add_process(coverage, process->mode, process->accesses,
		                     program_name(process));
	for (size_t i = 0; i < process->unchecked.count; i++)
		coverage_add_unchecked(coverage, process->unchecked.items[i]);
}

static void load_own_suppressions(struct process_pass *pass)
{
	for (size_t i = 0; i < pass->process->suppressions.count; i++) {
		struct failure failure;

		if (!suppressions_parse(&pass->suppressions, pass->process->suppressions.items[i],
		                        "__lsan_default_suppressions", &failure))
			add_gap(pass, " has a bad suppression to correct: ", failure.message);
	}
	suppressions_list(&pass->suppressions, pass->trace->result);
	pass->suppressions.next = pass->trace->options->suppressions;
	pass->matcher.suppressions = &pass->suppressions;
}

static void add_process(struct process_pass *pass)
{
	const struct trace_process *process = pass->process;
	const char *ending = unmeasured_ending(pass);
	struct process_result listed = {
		.pid = process->pid,
		.command = xcalloc(process->command.count + 1, sizeof(char *)),
		.mode = process->mode,
		.accesses = process->accesses,
		.exit_status = -1,
		.gated = pass->gated,
		.expected_death = pass->expected_death,
		.unrecorded = was_not_recorded(process),
		.summary = pass->summary,
	};

	for (size_t i = 0; i < process->command.count; i++)
		listed.command[i] = (char *)process->command.items[i];
	if (process->ending == ENDING_EXIT || process->ending == ENDING_SIGNAL)
		listed.exit_status = process->status + (process->ending == ENDING_SIGNAL ? 128 : 0);
	result_add_process(pass->trace->result, &listed);
	free(listed.command);
	if (!pass->gated) {
		add_helper_gap(pass);
		return;
	}
	pass->summary.ended_by_exec = process->ending == ENDING_EXEC;
	pass->summary.ended_otherwise = !pass->summary.ended_by_exec;
	summary_add(&pass->trace->result->summary, &pass->summary);
	/* One that killed itself had no time to say what was checked; its parent's word holds. */
	if (!pass->expected_death || process->ending != ENDING_VANISHED)
		add_coverage(&pass->trace->result->coverage, process);
	for (size_t i = 0; i < process->gaps.count; i++)
		add_gap(pass, ": ", process->gaps.items[i]);
	if (pass->expected_death)
		coverage_add_unchecked(
			&pass->trace->result->coverage,
			"children that died on purpose, but for heap errors (--gate-deaths)");
	else if (ending)
		add_gap(pass, " ", ending);
}

static void analyse_process(struct trace_pass *trace, uint32_t id, bool gated, bool expected_death)
{
	const struct trace_process *process = &trace->stacks.catalog->processes.items[id];
	struct process_pass pass = {
		.trace = trace,
		.id = id,
		.process = process,
		.gated = gated,
		.expected_death = gated && expected_death,
		.command = shell_words(process->command.items, process->command.count),
		.summary.page_guarded = process->page_guarded,
		.summary.footprint = process->footprint,
	};

	load_own_suppressions(&pass);
	if (trace->window)
		window_pass_begin(trace->window, &pass);
	struct trace_cursor *cursor = read_process(&pass);

	if (trace->window)
		window_pass_end(trace->window, trace_cursor_blocks(cursor));
	if (process->ending != ENDING_EXEC)
		add_leaks(&pass, trace_cursor_blocks(cursor),
		          !pass.scan.is_final && !pass.crashed && !pass.expected_death);
	add_process(&pass);
	trace_cursor_close(cursor);
	scan_result_free(&pass.scan);
	scan_result_free(&pass.scan_under_way);
	matcher_free(&pass.matcher);
	suppressions_free(&pass.suppressions);
	for (size_t i = 0; i < pass.culprits.capacity; i++)
		free((void *)pass.culprits.entries[i].value);
	id_map_free(&pass.culprits);
	id_map_free(&pass.misused_blocks);
	test_index_free(&pass.tests);
	free(pass.command);
}

void analyse_trace(struct result *result, struct trace *trace,
                   const struct analysis_options *options)
{
	const struct trace_catalog *catalog = trace_catalog(trace);
	struct trace_pass pass = { .result = result, .options = options, .trace = trace };
	bool *gated = gated_processes(catalog, options);
	bool *is_expected = expected_deaths(catalog);
	bool any_gated = false;

	trace_handle_secrets(trace, options->keeps_secrets);
	trace_stacks_init(&pass.stacks, catalog, &result->pool);
	if (options->wants_profile)
		pass.profiler = profiler_new(&pass);
	if (options->window)
		pass.window = window_pass_new(&pass);
	suppressions_list(options->suppressions, result);
	for (uint32_t id = 1; id < catalog->processes.count; id++)
		pass.event_count += catalog->processes.items[id].event_count;
	for (uint32_t id = 1; id < catalog->processes.count; id++) {
		analyse_process(&pass, id, gated[id], is_expected[id] && !options->gates_deaths);
		any_gated |= gated[id];
	}
	if (options->wants_profile || options->window)
		holders_add_trace(&result->profile.holders, &pass.stacks, gated, options->window);
	if (trace_damage(trace))
		result_add_gap(result, trace_damage(trace));
	if (catalog->processes.count < 2)
		result_add_gap(result, "The trace holds no process: record the program again.");
	else if (!any_gated)
		result_add_gap(result,
		               "No process is gated: change --only or --skip to leave one in.");
	if (pass.window)
		window_pass_close(pass.window);
	profiler_free(pass.profiler);
	trace_stacks_free(&pass.stacks);
	free(is_expected);
	free(gated);
}
