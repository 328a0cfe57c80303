/* Workflow commands, which GitHub Actions turns into annotations on a pull request's lines. */
#include "host/analysis/gate/gate.h"
#include "host/report/ci/repository.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/util/text.h"

/* All that GitHub shows for a job. */
enum {
	MAX_ANNOTATIONS = 50
};

static const char message_escapes[] = "%";
static const char property_escapes[] = "%:,";

static void put_escaped(FILE *out, const char *bytes, const char *escapes)
{
	char *text = text_with_unicode_escapes(bytes);

	for (const char *at = text; *at; at++) {
		unsigned char byte = (unsigned char)*at;

		if (byte < ' ' || strchr(escapes, byte))
			fprintf(out, "%%%02X", byte);
		else
			fputc(byte, out);
	}
	free(text);
}

static void put_remark(FILE *out, const char *title, const char *message)
{
	fprintf(out, "::error title=heaptrace %s::", title);
	put_escaped(out, message, message_escapes);
	fputc('\n', out);
}

static void put_finding(struct page *page, struct repository *repository,
                        const struct finding *finding)
{
	const struct frame *site = repository_site(repository, finding);
	char *title = finding_title(finding);
	char *details = page_details_as_text(page, finding);
	char *message = concat(title, "\n", details, NULL);

	fputs("::error ", page->out);
	if (site) {
		fputs("file=", page->out);
		put_escaped(page->out, repository_path(repository, site), property_escapes);
		fprintf(page->out, ",line=%u,", site->line);
	}
	fprintf(page->out, "title=heaptrace %s::", finding_kind_name(finding->kind));
	*strrchr(message, '\n') = '\0';
	put_escaped(page->out, message, message_escapes);
	fputc('\n', page->out);
	free(message);
	free(details);
	free(title);
}

void write_github(FILE *out, const struct result *result, const struct report_style *style)
{
	struct page page = page_open(out, result, style);
	struct repository repository = repository_open(style->source_root);
	size_t count = result_gated_count(result);

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++) {
		char *sentence = describe_budget(result, kind);

		if (budget_exceeded(&result->budgets[kind]))
			put_remark(out, "budget", sentence);
		free(sentence);
	}
	for (size_t i = 0; i < count && i < MAX_ANNOTATIONS; i++)
		put_finding(&page, &repository, result->findings.items[i]);
	if (count > MAX_ANNOTATIONS)
		fprintf(out, "::notice title=heaptrace::%s\n",
		        count_phrase(count - MAX_ANNOTATIONS, "more finding").text);
	for (size_t i = 0; i < result->incomplete.count; i++)
		put_remark(out, "incomplete", result->incomplete.items[i]);
	char *unchecked = describe_unchecked(result, false);

	if (unchecked) {
		fputs("::notice title=heaptrace not checked::", out);
		put_escaped(out, unchecked, message_escapes);
		fputc('\n', out);
	}
	free(unchecked);
	repository_close(&repository);
	page_close(&page);
}
