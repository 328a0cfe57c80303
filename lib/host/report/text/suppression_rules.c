/* Prints a suppression rule for each gated finding, to be pasted into a file. */
#include "host/analysis/gate/gate.h"
#include "host/analysis/gate/suppressions.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/stacks/site.h"
#include "host/util/text.h"

#include <inttypes.h>

enum {
	MAX_RULE_FRAMES = 11 /* with the allocator, the twelve that Valgrind reads */
};

/* Whatever is special in a pattern, or unfit for a line, becomes a wildcard. */
static void put_pattern(FILE *out, const char *before, const char *text, const char *after)
{
	char *pattern = text_as_pattern(text);

	for (char *at = pattern; (at = strpbrk(at, "$^"));)
		*at = '*';
	fprintf(out, "%s%s%s\n", before, pattern, after);
	free(pattern);
}

static void put_comment(struct page *page, const struct finding *finding, const char *remark)
{
	char *title = finding_title(finding);

	page_put(page, INK_PLAIN, "# %s%s: %s", remark, finding_kind_name(finding->kind), title);
	page_end_line(page);
	free(title);
}

static void put_lsan_rule(struct page *page, const struct finding *finding)
{
	const struct frame *frame = finding_is_leak(finding) ? finding_site(finding) : NULL;

	if (!frame || (!frame->function && !frame->path && !frame->module)) {
		put_comment(page, finding, "No rule can match ");
		return;
	}
	put_comment(page, finding, "");
	if (frame->function)
		put_pattern(page->out, "leak:^", frame->function,
		            strchr(frame->function, '*') ? "" : "$");
	else
		put_pattern(page->out,
		            "leak:", lbasename(frame->path ? frame->path : frame->module), "");
}

static void put_valgrind_frames(FILE *out, const struct stack *stack)
{
	for (size_t i = 0; stack && i < MAX_RULE_FRAMES; i++, stack = stack->caller) {
		const struct frame *frame = stack->frame;

		if (frame->function)
			put_pattern(out, "   fun:", frame->symbol ? frame->symbol : frame->function,
			            "");
		else
			put_pattern(out, "   obj:*", frame->module ? lbasename(frame->module) : "",
			            "");
		if (frame->function && strcmp(frame->function, "main") == 0)
			break;
	}
}

/* The C library picks its string functions by processor, so a rule does not name them. */
static const struct stack *put_past_c_runtime(FILE *out, const struct stack *stack)
{
	const struct stack *rest = stack;

	while (rest && frame_is_c_runtime(rest->frame))
		rest = rest->caller;
	if (!rest || rest == stack)
		return stack;
	fputs("   ...\n", out);
	return rest;
}

static void put_valgrind_rule(struct page *page, const struct finding *finding)
{
	const struct example *first = &finding->first;
	bool is_leak = finding_is_leak(finding);
	unsigned target = error_target(finding);
	const struct stack *stack = is_leak ? first->stack : finding_culprit(finding);

	if (is_leak ? !first->stack : !target) {
		put_comment(page, finding, "No rule can match ");
		return;
	}
	put_comment(page, finding, "");
	fprintf(page->out, "{\n   %s-%016" PRIx64 "\n", finding_kind_name(finding->kind),
	        finding->fingerprint);
	if (is_leak)
		put_pattern(page->out,
		            "   Memcheck:Leak\n   fun:", call_symbol(first->allocated_by), "");
	else if (target == TARGET_BAD_FREE)
		put_pattern(page->out, "   Memcheck:Free\n   fun:", call_symbol(first->released_by),
		            "");
	else
		fputs("   Memcheck:Addr1\n", page->out);
	if (target == TARGET_BAD_ACCESS)
		stack = put_past_c_runtime(page->out, stack);
	put_valgrind_frames(page->out, stack);
	fputs("}\n", page->out);
}

static void write_rules(FILE *out, const struct result *result, const struct report_style *style,
                        void (*put_rule)(struct page *, const struct finding *))
{
	struct page page = page_open(out, result, style);

	for (size_t i = 0, count = result_gated_count(result); i < count; i++)
		put_rule(&page, result->findings.items[i]);
	page_close(&page);
}

void write_lsan_rules(FILE *out, const struct result *result, const struct report_style *style)
{
	write_rules(out, result, style, put_lsan_rule);
}

void write_valgrind_rules(FILE *out, const struct result *result, const struct report_style *style)
{
	write_rules(out, result, style, put_valgrind_rule);
}
