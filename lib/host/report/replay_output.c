#include "host/report/replay_output.h"

#include "host/report/json/json_report.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/stacks/site.h"
#include "host/stacks/trace_stacks.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	ERRORS_SHOWN = 20,
	BLOCKS_SHOWN = 20
};

static const char *const latency_names[LATENCY_RANKS] = { "p50", "p99", "p99.9", "max" };

void replay_view_add_error(void *context, uint32_t process, const struct heap_error *error,
                           struct finding *finding)
{
	struct replay_view *view = context;

	(void)error;
	view->errors_seen = process == view->process ? view->errors_seen + 1 : 1;
	view->process = process;
	if (!finding)
		return;
	uint64_t *row = id_map_slot(&view->outcome_rows, (uintptr_t)finding);

	if (!*row) {
		*row = view->outcomes.count + 1;
		for (size_t i = 0; i < view->replay->runs.count; i++)
			array_push(&view->outcomes, OUTCOME_UNTRIED);
	}
	for (size_t i = 0; i < view->replay->runs.count; i++) {
		uint8_t outcome =
			replay_outcome(&view->replay->runs.items[i], process, view->errors_seen);
		uint8_t *least = &view->outcomes.items[*row - 1 + i];

		if (*least == OUTCOME_UNTRIED || (outcome != OUTCOME_UNTRIED && outcome < *least))
			*least = outcome;
	}
}

void replay_view_free(struct replay_view *view)
{
	result_free(&view->result);
	id_map_free(&view->outcome_rows);
	array_free(&view->outcomes);
}

/* One for each run; NULL for a finding that is no error. */
static const uint8_t *outcomes_of(const struct replay_view *view, const struct finding *finding)
{
	const uint64_t *row = id_map_find(&view->outcome_rows, (uintptr_t)finding);

	return row ? &view->outcomes.items[*row - 1] : NULL;
}

static uint32_t pid_of(const struct replay_view *view, uint32_t process)
{
	return view->catalog->processes.items[process].pid;
}

static const struct frame *site_of(struct trace_stacks *stacks, const struct trace_block *block)
{
	return stack_site(trace_stacks_get(stacks, block->stack));
}

static double ratio(double part, uint64_t whole)
{
	return whole ? part / (double)whole : 0;
}

static int name_width(const struct replay *replay)
{
	size_t width = strlen("allocator");

	for (size_t i = 0; i < replay->runs.count; i++)
		width = MAX(width, strlen(replay->runs.items[i].allocator));
	return (int)width;
}

static void put_failure(struct page *page, const struct replay_view *view,
                        const struct replay_run *run)
{
	page_put(page, INK_BAD, "  FAILED");
	if (run->failed_request)
		page_put(page, INK_BOLD, " at request %" PRIu64, run->failed_request);
	if (view->replay->process_count > 1)
		page_put(page, INK_BOLD, " in process %" PRIu32, pid_of(view, run->failed_process));
	page_put(page, INK_PLAIN, ": %s", run->failure);
}

static void put_figures(struct page *page, const struct replay_view *view,
                        const struct replay_run *run)
{
	const struct replay *replay = view->replay;

	page_put(page, INK_PLAIN, " %10.3f %7.1f", run->seconds * 1e3,
	         ratio(run->seconds * 1e9, replay->operations));
	if (view->options->repeat > 1)
		page_put(page, INK_PLAIN, " %6.1f%%",
		         run->seconds > 0 ? 100 * (run->slowest - run->fastest) / run->seconds : 0);
	page_put(page, INK_PLAIN, " %14s %9.2f", bytes_phrase(run->peak_rss_bytes).text,
	         ratio((double)run->peak_rss_bytes, replay->peak_live_bytes));
	for (size_t i = 0; view->options->measures_latency && i < LATENCY_RANKS; i++)
		page_put(page, INK_PLAIN, " %9" PRIu64, run->latency_ns[i]);
	if (view->options->verifies)
		page_put(page, INK_GOOD, "  verified");
}

static void put_table(struct page *page, const struct replay_view *view)
{
	const struct replay *replay = view->replay;
	int width = name_width(replay);

	page_put(page, INK_BOLD, "Replayed %s of %s",
	         count_phrase(replay->operations, "operation").text,
	         count_phrase(replay->thread_count, "thread").text);
	if (replay->process_count > 1)
		page_put(page, INK_BOLD, " in %s processes",
		         number_phrase(replay->process_count).text);
	page_put(page, INK_PLAIN, "; %s live at the peak",
	         bytes_phrase(replay->peak_live_bytes).text);
	page_end_line(page);
	page_put(page, INK_FAINT, "   %-*s %10s %7s%s %14s %9s", width, "allocator", "ms", "ns/op",
	         view->options->repeat > 1 ? "  spread" : "", "peak RSS", "RSS/live");
	for (size_t i = 0; view->options->measures_latency && i < LATENCY_RANKS; i++)
		page_put(page, INK_FAINT, " %6s ns", latency_names[i]);
	page_end_line(page);
	for (size_t i = 0; i < replay->runs.count; i++) {
		const struct replay_run *run = &replay->runs.items[i];

		page_put(page, INK_PLAIN, "   %-*s", width, run->allocator);
		if (run->failure)
			put_failure(page, view, run);
		else
			put_figures(page, view, run);
		page_end_line(page);
	}
}

static void put_outcomes(struct page *page, const struct replay_view *view)
{
	static const char *const words[] = { [OUTCOME_UNTRIED] = "not repeated",
		                             [OUTCOME_UNNOTICED] = "unnoticed",
		                             [OUTCOME_CRASHED] = "crashed",
		                             [OUTCOME_NOTICED] = "noticed" };
	size_t room = page_room(page, view->outcome_rows.count, ERRORS_SHOWN);
	size_t shown = 0;

	if (room)
		page_heading(page, "What each allocator made of the errors");
	for (size_t i = 0; shown < room && i < view->result.findings.count; i++) {
		const struct finding *finding = view->result.findings.items[i];
		const uint8_t *outcomes = outcomes_of(view, finding);

		if (!outcomes)
			continue;
		shown++;
		page_put(page, INK_PLAIN, "   #%-2zu %-16s", finding->index + 1,
		         finding_kind_name(finding->kind));
		for (size_t run = 0; run < view->replay->runs.count; run++) {
			page_put(page, INK_PLAIN, "%s %s: ", run ? "," : "",
			         view->replay->runs.items[run].allocator);
			page_put(page, outcomes[run] == OUTCOME_NOTICED ? INK_GOOD : INK_WARNING,
			         "%s", words[outcomes[run]]);
		}
		page_end_line(page);
	}
	page_omitted(page, shown, view->outcome_rows.count);
}

static void put_heap(struct page *page, struct replay_view *view)
{
	const struct replay_heap *heap = &view->replay->heap;
	size_t shown = page_room(page, heap->blocks.count, BLOCKS_SHOWN);
	struct trace_stacks stacks;

	trace_stacks_init(&stacks, view->catalog, &view->result.pool);
	page_end_line(page);
	page_put(page, INK_BOLD, "The heap at request %" PRIu64 ": %s in %s, newest first",
	         view->options->until, bytes_phrase(heap->bytes).text,
	         count_phrase(heap->blocks.count, "block").text);
	page_end_line(page);
	for (size_t i = 0; i < shown; i++) {
		const struct replay_block *live = &heap->blocks.items[i];
		const struct frame *site = site_of(&stacks, &live->block);

		page_put(page, INK_PLAIN, "   request %" PRIu64 ", %s at %#" PRIx64,
		         live->block.request, bytes_phrase(live->block.size).text,
		         live->block.address);
		if (view->replay->process_count > 1)
			page_put(page, INK_PLAIN, " in process %" PRIu32,
			         pid_of(view, live->process));
		if (site) {
			page_put(page, INK_PLAIN, ", from ");
			page_frame(page, site);
		}
		page_end_line(page);
	}
	page_omitted(page, shown, heap->blocks.count);
	trace_stacks_free(&stacks);
}

void write_replay_text(FILE *out, struct replay_view *view, const struct report_style *style)
{
	struct page page = page_open(out, &view->result, style);

	if (replay_has_failure(view->replay)) {
		page_put(&page, INK_BAD, "FAIL");
		page_put(&page, INK_BOLD, ": an allocator failed");
		page_end_line(&page);
	} else {
		write_text(out, &view->result, style);
		put_outcomes(&page, view);
	}
	if (view->replay->heap.blocks.count)
		put_heap(&page, view);
	page_end_line(&page);
	put_table(&page, view);
	page_close(&page);
}

static struct json_object *json_of_real(double value, bool is_known)
{
	char digits[32];

	snprintf(digits, sizeof digits, "%.9f", value);
	return is_known ? json_object_new_double_s(value, digits) : NULL;
}

static struct json_object *json_of_latency(const struct replay_run *run)
{
	struct json_object *object = json_object_new_object();

	for (size_t i = 0; i < LATENCY_RANKS; i++)
		json_put_number(object, latency_names[i], run->latency_ns[i]);
	return object;
}

static struct json_object *json_of_failure(const struct replay_view *view,
                                           const struct replay_run *run)
{
	struct json_object *object = json_object_new_object();

	json_put(object, "request", json_of_number(run->failed_request, run->failed_request));
	json_put_number(object, "pid", pid_of(view, run->failed_process));
	json_put_text(object, "message", run->failure);
	return object;
}

static struct json_object *json_of_noticed(const struct replay_view *view, size_t run)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < view->result.findings.count; i++) {
		const uint8_t *outcomes = outcomes_of(view, view->result.findings.items[i]);

		if (outcomes && outcomes[run] == OUTCOME_NOTICED)
			json_object_array_add(array, json_object_new_uint64(i));
	}
	return array;
}

static struct json_object *json_of_run(const struct replay_view *view, size_t index)
{
	const struct replay *replay = view->replay;
	const struct replay_run *run = &replay->runs.items[index];
	struct json_object *object = json_object_new_object();
	bool ran = !run->failure;

	json_put_text(object, "allocator", run->allocator);
	json_put_text(object, "library", run->library);
	json_put(object, "operations", json_of_number(replay->operations, ran));
	json_put_number(object, "threads", replay->thread_count);
	json_put_number(object, "repeats", view->options->repeat);
	json_put(object, "seconds", json_of_real(run->seconds, ran));
	json_put(object, "fastest_seconds", json_of_real(run->fastest, ran));
	json_put(object, "slowest_seconds", json_of_real(run->slowest, ran));
	json_put(object, "ns_per_operation",
	         json_of_real(ratio(run->seconds * 1e9, replay->operations),
	                      ran && replay->operations));
	json_put(object, "peak_rss_bytes", json_of_number(run->peak_rss_bytes, ran));
	json_put_number(object, "peak_live_bytes", replay->peak_live_bytes);
	json_put(object, "latency_ns",
	         ran && view->options->measures_latency ? json_of_latency(run) : NULL);
	json_put(object, "verified", view->options->verifies ? json_object_new_boolean(ran) : NULL);
	json_put(object, "failure", ran ? NULL : json_of_failure(view, run));
	json_put(object, "noticed_findings", json_of_noticed(view, index));
	return object;
}

static void print_heap(struct json_printer *printer, struct replay_view *view)
{
	struct trace_stacks stacks;

	trace_stacks_init(&stacks, view->catalog, &view->result.pool);
	json_begin_array(printer, "heap");
	for (size_t i = 0; i < view->replay->heap.blocks.count; i++) {
		const struct replay_block *live = &view->replay->heap.blocks.items[i];
		struct json_object *object = json_object_new_object();

		json_put_number(object, "pid", pid_of(view, live->process));
		json_put_number(object, "request", live->block.request);
		json_put(object, "address", json_of_address(live->block.address));
		json_put_number(object, "size", live->block.size);
		json_put_location(object, site_of(&stacks, &live->block));
		json_print_element(printer, object);
	}
	json_end_array(printer);
	trace_stacks_free(&stacks);
}

static void put_noticed(const void *view, struct json_object *object, const struct finding *finding)
{
	const uint8_t *outcomes = outcomes_of(view, finding);
	bool is_known =
		outcomes && (*outcomes != OUTCOME_UNTRIED || finding->kind == FINDING_CRASH);

	json_put(object, "noticed",
	         is_known ? json_object_new_boolean(*outcomes == OUTCOME_NOTICED) : NULL);
}

void write_replay_json(FILE *out, struct replay_view *view)
{
	struct json_printer printer = { .out = out };

	json_print_report(&printer, &view->result, 0,
	                  &(struct json_finding_extras){ put_noticed, view });
	json_begin_array(&printer, "replays");
	for (size_t i = 0; i < view->replay->runs.count; i++)
		json_print_element(&printer, json_of_run(view, i));
	json_end_array(&printer);
	if (view->options->until)
		print_heap(&printer, view);
	json_print_end(&printer);
}
