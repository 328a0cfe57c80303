/* JUnit XML: a failing case for each gated finding and budget, an error for each gap. */
#include "host/analysis/gate/gate.h"
#include "host/report/ci/repository.h"
#include "host/report/markup.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/util/text.h"

#include <inttypes.h>

/* GitLab refuses a file of over 30 MB. */
enum {
	MAX_CASES = 2000
};

/* Writes any bytes as one escaped line, between two pieces of markup. */
static void put_line(FILE *out, const char *before, const char *bytes, const char *after)
{
	char *safe = text_for_terminal(bytes);

	fputs(before, out);
	put_markup_text(out, safe);
	fputs(after, out);
	free(safe);
}

struct test_case {
	const char *group, *name, *file;
	const char *outcome; /* "failure" or "error"; NULL for a pass */
	const char *message, *details;
};

static void put_case(FILE *out, const struct test_case *test)
{
	fprintf(out, "    <testcase classname=\"heaptrace.%s\" time=\"0\"", test->group);
	put_line(out, " name=\"", test->name, "\"");
	if (test->file)
		put_line(out, " file=\"", test->file, "\"");
	if (!test->outcome) {
		fputs("/>\n", out);
		return;
	}
	fprintf(out, ">\n      <%s type=\"%s\"", test->outcome, test->group);
	put_line(out, " message=\"", test->message, "\">");
	/* GitLab shows the text alone. */
	put_line(out, "", test->message, "\n");
	put_markup_text(out, test->details ? test->details : "");
	fprintf(out, "</%s>\n    </testcase>\n", test->outcome);
}

static void put_finding(struct page *page, struct repository *repository,
                        const struct finding *finding, uint64_t occurrence)
{
	const struct frame *site = finding_site(finding);
	const struct frame *source = repository_site(repository, finding);
	const char *kind = finding_kind_name(finding->kind);
	/* The same from run to run, and unique: GitLab drops a second case of one name. */
	char *name = xasprintf("%s in %s (%016" PRIx64 ":%" PRIu64 ")", kind,
	                       site && site->function ? site->function : "unknown code",
	                       finding->fingerprint, occurrence);
	char *title = finding_title(finding);
	char *details = page_details_as_text(page, finding);

	put_case(page->out, &(struct test_case){
				    kind, name, source ? repository_path(repository, source) : NULL,
				    "failure", title, details });
	free(details);
	free(title);
	free(name);
}

static void put_counts(FILE *out, const char *element, const struct result *result, size_t findings)
{
	size_t failures = findings;

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++)
		failures += budget_exceeded(&result->budgets[kind]);
	fprintf(out,
	        "%s name=\"heaptrace\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\">\n",
	        element, failures + result->incomplete.count + (result->verdict == VERDICT_PASS),
	        failures, result->incomplete.count);
}

static void put_coverage(FILE *out, const struct result *result)
{
	char *checked = describe_checked(result);
	char *unchecked = describe_unchecked(result, true);

	put_line(out, "    <system-out>Checked: ", checked, "\n");
	if (unchecked)
		put_line(out, "Not checked: ", unchecked, "\n");
	fputs("</system-out>\n", out);
	free(unchecked);
	free(checked);
}

void write_junit(FILE *out, const struct result *result, const struct report_style *style)
{
	struct page page = page_open(out, result, style);
	struct repository repository = repository_open(style->source_root);
	size_t count = result_gated_count(result);
	size_t shown = count < MAX_CASES ? count : MAX_CASES;
	struct id_map occurrences = { 0 };

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	put_counts(out, "<testsuites", result, shown + (shown < count));
	put_counts(out, "  <testsuite", result, shown + (shown < count));
	for (size_t i = 0; i < shown; i++)
		put_finding(&page, &repository, result->findings.items[i],
		            ++*id_map_slot(&occurrences, result->findings.items[i]->fingerprint));
	if (shown < count)
		put_case(out,
		         &(struct test_case){
				 "gate", "further findings", .outcome = "failure",
				 .message = count_phrase(count - shown, "more finding").text });
	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		char *sentence = describe_budget(result, kind);

		if (budget_exceeded(&result->budgets[kind]))
			put_case(out,
			         &(struct test_case){ "budget", budget_name(kind),
			                              .outcome = "failure", .message = sentence });
		free(sentence);
	}
	for (size_t i = 0; i < result->incomplete.count; i++)
		put_case(out, &(struct test_case){ "incomplete", result->incomplete.items[i],
		                                   .outcome = "error",
		                                   .message = result->incomplete.items[i] });
	/* Jenkins fails a report that has no case. */
	if (result->verdict == VERDICT_PASS)
		put_case(out,
		         &(struct test_case){ .group = "gate", .name = "leaks and heap errors" });
	put_coverage(out, result);
	fputs("  </testsuite>\n</testsuites>\n", out);
	id_map_free(&occurrences);
	repository_close(&repository);
	page_close(&page);
}
