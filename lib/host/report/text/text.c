/* The text report: the verdict, the findings that fail, those that do not, and the totals. */
#include "host/analysis/gate/gate.h"
#include "host/analysis/window.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/stacks/frame_text.h"
#include "host/util/shell_words.h"

enum {
	FINDINGS_SHOWN = 25,
	LINES_SHOWN = 10
};

static void put_count(struct page *page, const char **separator, uint64_t count, const char *noun)
{
	if (!count)
		return;
	page_put(page, INK_BOLD, "%s%s", *separator, count_phrase(count, noun).text);
	*separator = ", ";
}

/* Heap errors are counted together, and so are leaks; any other kind by itself. */
static void put_failures(struct page *page, const struct result *result)
{
	uint64_t others[FINDING_KIND_COUNT] = { 0 };
	uint64_t heap_errors = 0;
	struct block_count leaked = { 0 };
	const char *separator = "";

	for (size_t i = 0, count = result_gated_count(result); i < count; i++) {
		const struct finding *finding = result->findings.items[i];

		if (finding_is_leak(finding)) {
			leaked.count += finding->count;
			leaked.bytes += finding->bytes;
		} else if (kind_is_heap_error(finding->kind)) {
			heap_errors += finding->count;
		} else {
			others[finding->kind] += finding->count;
		}
	}
	put_count(page, &separator, heap_errors, "heap error");
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		put_count(page, &separator, others[kind], finding_kind_name(kind));
	if (leaked.count)
		page_put(page, INK_BOLD, "%s%s leaked in %s", separator,
		         bytes_phrase(leaked.bytes).text, count_phrase(leaked.count, "block").text);
	else if (!*separator)
		page_put(page, INK_BOLD, "over budget");
}

static void put_gaps(struct page *page, const struct result *result)
{
	size_t shown = page_room(page, result->incomplete.count, LINES_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		page_put(page, INK_WARNING, "   not measured: ");
		page_put(page, INK_PLAIN, "%s", result->incomplete.items[i]);
		page_end_line(page);
	}
	page_omitted(page, shown, result->incomplete.count);
}

void page_verdict(struct page *page, const struct result *result)
{
	if (result->verdict == VERDICT_FAIL) {
		page_put(page, INK_BAD, "FAIL: ");
		put_failures(page, result);
	} else if (result->verdict == VERDICT_INCOMPLETE) {
		page_put(page, INK_WARNING, "INCOMPLETE: ");
		page_put(page, INK_BOLD, "nothing failed, but part of the run was not measured");
	} else {
		page_put(page, INK_GOOD, "PASS: ");
		page_put(page, INK_BOLD, "%s",
		         result->findings.count || result->window
		                 ? "no finding fails the gate"
		                 : "no leaks and no heap errors found");
	}
	page_end_line(page);
	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		if (!result->budgets[kind].is_set)
			continue;
		char *sentence = describe_budget(result, kind);

		page_put(page, budget_exceeded(&result->budgets[kind]) ? INK_BAD : INK_PLAIN,
		         "   %s", sentence);
		page_end_line(page);
		free(sentence);
	}
	put_gaps(page, result);
}

void page_gated_findings(struct page *page, const struct result *result)
{
	size_t count = 0;

	for (size_t i = result_gated_count(result); i--;)
		count += page_shows_apart(page, result->findings.items[i]);
	size_t shown = page_room(page, count, FINDINGS_SHOWN);

	for (size_t i = 0, left = shown; left; i++) {
		if (!page_shows_apart(page, result->findings.items[i]))
			continue;
		left--;
		page_end_line(page);
		page_headline(page, result->findings.items[i]);
		page_end_line(page);
		page_finding_details(page, result->findings.items[i]);
	}
	if (shown < count)
		page_end_line(page);
	page_omitted(page, shown, count);
}

static void put_briefly(struct page *page, const struct finding *finding)
{
	const struct frame *site = finding_site(finding);

	page_put(page, INK_PLAIN, "   ");
	page_headline(page, finding);
	if (site) {
		page_put(page, INK_PLAIN, ", at ");
		page_frame(page, site);
	}
	if (finding->tests.count)
		page_put(page, INK_PLAIN, ", in test %s", finding->tests.names[0]);
	if (finding->advisory && page->names_programs && finding->first.command)
		page_put(page, INK_FAINT, " (%.*s)", (int)strcspn(finding->first.command, " "),
		         finding->first.command);
	page_end_line(page);
}

static void put_exempt(struct page *page, const struct result *result, enum exemption exemption)
{
	size_t count = 0;
	size_t shown = 0;

	for (size_t i = result_gated_count(result); i < result->findings.count; i++) {
		const struct finding *finding = result->findings.items[i];

		if (exemption_of(finding) != exemption || !page_shows_apart(page, finding))
			continue;
		if (!count++)
			page_heading(page, exemption_heading(exemption));
		if (page->style.shows_all) {
			page_end_line(page);
			page_headline(page, finding);
			page_end_line(page);
			page_finding_details(page, finding);
		} else if (shown < LINES_SHOWN) {
			put_briefly(page, finding);
		} else {
			continue;
		}
		shown++;
	}
	page_omitted(page, shown, count);
}

void page_other_findings(struct page *page, const struct result *result)
{
	for (enum exemption exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
		put_exempt(page, result, exemption);
}

void page_fixed(struct page *page, const struct result *result)
{
	size_t shown = page_room(page, result->fixed.count, FINDINGS_SHOWN);

	if (shown)
		page_heading(page, "Fixed, or not reached in this run");
	for (size_t i = 0; i < shown; i++) {
		const struct baseline_entry *entry = result->fixed.items[i];

		page_put(page, INK_GOOD, "   fixed ");
		page_put(page, INK_PLAIN, "%s: %s in %s", finding_kind_name(entry->kind),
		         bytes_phrase(entry->bytes).text, count_phrase(entry->count, "block").text);
		if (entry->function)
			page_put(page, INK_PLAIN, ", in %s", entry->function);
		if (entry->file)
			page_put(page, INK_FAINT, " (%s)", entry->file);
		page_end_line(page);
	}
	page_omitted(page, shown, result->fixed.count);
}

static void put_rules(struct page *page, const struct result *result, bool used)
{
	size_t count = 0;
	size_t shown = 0;

	for (size_t i = 0; i < result->rules.count; i++) {
		const struct suppression_use *rule = &result->rules.items[i];

		if ((rule->count != 0) != used)
			continue;
		if (!count++)
			page_heading(page, used ? "Suppressed" : "Unused suppressions");
		if (shown == FINDINGS_SHOWN && !page->style.shows_all)
			continue;
		shown++;
		page_put(page, INK_LOCATION, "   %s:%u", rule->file, rule->line);
		page_put(page, INK_PLAIN, " %s", rule->name);
		if (used)
			page_put(page, INK_PLAIN, ": %s in %s", bytes_phrase(rule->bytes).text,
			         count_phrase(rule->count, "block").text);
		page_end_line(page);
	}
	page_omitted(page, shown, count);
}

static void put_label(struct page *page, const char *label)
{
	page_put(page, INK_FAINT, "   %-12s ", label);
}

static void put_processes(struct page *page, const struct result *result)
{
	size_t helpers = 0;

	for (size_t i = 0; i < result->processes.count; i++)
		helpers += !result->processes.items[i].gated;
	if (!result->processes.count)
		return;
	const struct process_result *first = &result->processes.items[0];
	char *command =
		shell_words((const char *const *)first->command, (size_t)countargv(first->command));

	put_label(page, "program");
	page_put(page, INK_PLAIN, "%s%s(%s mode", command, *command ? " " : "",
	         mode_name(first->mode));
	if (first->exit_status >= 0)
		page_put(page, INK_PLAIN, ", exit status %d", first->exit_status);
	page_put(page, INK_PLAIN, ")");
	if (result->process_count > 1)
		page_put(page, INK_PLAIN, " and %s",
		         count_phrase(result->process_count - 1, "more process").text);
	if (helpers)
		page_put(page, INK_PLAIN, "; %s not gated", number_phrase(helpers).text);
	page_end_line(page);
	free(command);
}

static void put_summary_line(struct page *page, const char *label, char *text)
{
	if (!text)
		return;
	put_label(page, label);
	page_put(page, INK_PLAIN, "%s", text);
	page_end_line(page);
	free(text);
}

static void put_summary(struct page *page, const struct result *result)
{
	const struct summary *summary = &result->summary;

	page_heading(page, "Summary");
	put_processes(page, result);
	put_label(page, "heap");
	page_put(page, INK_PLAIN, "%s (%s in all), %s, peak %s",
	         count_phrase(summary->allocations, "allocation").text,
	         bytes_phrase(summary->allocated_bytes).text,
	         count_phrase(summary->frees, "free").text, bytes_phrase(summary->peak_bytes).text);
	page_end_line(page);
	put_label(page, "at the end");
	page_put(page, INK_PLAIN, "%s in %s still allocated",
	         bytes_phrase(summary->unfreed_bytes).text,
	         count_phrase(summary->unfreed_blocks, "block").text);
	if (summary->lost_blocks)
		page_put(page, INK_PLAIN, ", of which %s in %s lost",
		         bytes_phrase(summary->lost_bytes).text,
		         count_phrase(summary->lost_blocks, "block").text);
	else if (summary->unfreed_blocks)
		page_put(page, INK_PLAIN,
		         summary->scanned ? ", none lost" : ", not scanned for leaks");
	if (summary->suppressed_blocks)
		page_put(page, INK_PLAIN, ", %s suppressed",
		         count_phrase(summary->suppressed_blocks, "block").text);
	page_end_line(page);
	put_summary_line(page, "process", describe_footprint(&summary->footprint));
	put_summary_line(page, "made of", describe_resident_parts(&summary->footprint));
	put_summary_line(page, "checked", describe_checked(result));
	put_summary_line(page, "not checked", describe_unchecked(result, page->style.shows_all));
}

void write_text(FILE *out, const struct result *result, const struct report_style *style)
{
	struct page page = page_open(out, result, style);

	page_verdict(&page, result);
	page_gated_findings(&page, result);
	if (result->window)
		page_window(&page, result->window);
	page_other_findings(&page, result);
	page_fixed(&page, result);
	put_rules(&page, result, true);
	put_rules(&page, result, false);
	page_holders(&page, result);
	page_profile(&page, result);
	put_summary(&page, result);
	if (page.with_problem) {
		page_end_line(&page);
		page_put(&page, INK_PLAIN, "Of %s: %s.", frame_module_name(page.with_problem),
		         page.with_problem->debug_problem);
		page_end_line(&page);
	}
	if (page.lacked_lines && !page.showed_lines) {
		page_end_line(&page);
		page_put(&page, INK_PLAIN, "For files and lines, build with -g and do not strip.");
		page_end_line(&page);
	}
	page_close(&page);
}
