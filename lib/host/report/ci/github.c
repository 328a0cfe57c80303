/* Workflow commands, which GitHub Actions turns into annotations on a pull request's lines. */
#include "host/analysis/gate/gate.h"
#include "host/report/ci/repository.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/util/text.h"

/* The runner keeps a step's first ten errors, and the first 4,096 characters of each. */
enum {
	MAX_ERRORS = 10,
	MAX_MESSAGE = 4096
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

static void put_message(FILE *out, const char *message)
{
	char *text = text_with_unicode_escapes(message);

	if (strlen(text) > MAX_MESSAGE) {
		char *end = text + MAX_MESSAGE - strlen("...");

		while ((*end & 0xC0) == 0x80)
			end--;
		memcpy(end, "...", sizeof "...");
	}
	put_escaped(out, text, message_escapes);
	fputc('\n', out);
	free(text);
}

/* Frees the message. Returns how many annotations it made: none for NULL. */
static size_t put_remark(FILE *out, const char *level, const char *title, char *message)
{
	if (!message)
		return 0;
	fprintf(out, "::%s title=heaptrace %s::", level, title);
	put_message(out, message);
	free(message);
	return 1;
}

/* As one annotation, so that they leave room for the findings. */
static char *all_gaps(const struct result *result)
{
	char *text = NULL;

	for (size_t i = 0; i < result->incomplete.count; i++)
		text = reconcat(text, text ? text : "", text ? "\n" : "",
		                result->incomplete.items[i], NULL);
	return text;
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
	put_message(page->out, message);
	free(message);
	free(details);
	free(title);
}

void write_github(FILE *out, const struct result *result, const struct report_style *style)
{
	struct page page = page_open(out, result, style);
	struct repository repository = repository_open(style->source_root);
	size_t errors = put_remark(out, "error", "incomplete", all_gaps(result));

	for (enum budget_kind kind = 0; kind < BUDGET_COUNT; kind++)
		if (budget_exceeded(&result->budgets[kind]))
			errors += put_remark(out, "error", "budget", describe_budget(result, kind));
	for (size_t i = 0, count = result_gated_count(result); i < count; i++)
		if (page_shows_apart(&page, result->findings.items[i]) && ++errors <= MAX_ERRORS)
			put_finding(&page, &repository, result->findings.items[i]);
	if (errors > MAX_ERRORS)
		put_remark(out, "notice", "not shown",
		           xstrdup(count_phrase(errors - MAX_ERRORS, "more finding").text));
	put_remark(out, "notice", "not checked", describe_unchecked(result, false));
	repository_close(&repository);
	page_close(&page);
}
