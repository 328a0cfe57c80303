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

/* Patterns that fit both tools' names: Valgrind's have suffixes, or are bare where inlined. */
static void put_valgrind_frame(FILE *out, const struct frame *frame)
{
	size_t length;
	const char *start = frame_short_name(frame, &length);
	char *bare = xstrndup(start, length);
	char *symbol = xstrdup(frame->symbol ? frame->symbol : "");

	widen_constructor_pattern(symbol);
	if (!frame->function)
		put_pattern(out, "   obj:*", frame->module ? lbasename(frame->module) : "", "");
	else if (frame_is_c_runtime(frame) && !frame->symbol)
		put_pattern(out, "   fun:*", bare + strspn(bare, "_"), "*");
	else if (frame->is_inlined && strcmp(bare, frame->function) != 0)
		put_pattern(out, "   fun:*", bare, "*");
	else
		put_pattern(out, "   fun:", frame->symbol ? symbol : frame->function,
		            frame->is_clone ? "*" : "");
	free(symbol);
	free(bare);
}

/*
 * The C library's inner frames depend on its debug information, so a rule names
 * only the one that was called. Nor does it name what starts main and threads.
 */
static void put_valgrind_frames(FILE *out, const struct stack *stack)
{
	for (size_t lines = 0; stack && lines < MAX_RULE_FRAMES; lines++, stack = stack->caller) {
		const struct stack *called = stack;

		while (called->caller && frame_is_c_runtime(called->frame) &&
		       frame_is_c_runtime(called->caller->frame))
			called = called->caller;
		if (frame_is_c_runtime(called->frame)) {
			if (lines && (!called->caller || !called->caller->caller))
				break;
			fputs("   ...\n", out);
			stack = called;
			lines++;
		}
		put_valgrind_frame(out, stack->frame);
		if (stack->frame->function && strcmp(stack->frame->function, "main") == 0)
			break;
	}
}

/* `head` is the kind, and any lines before the stack's. Frees it. */
static void put_valgrind_entry(FILE *out, const struct finding *finding, char *head,
                               const struct stack *stack)
{
	fprintf(out, "{\n   %s-%016" PRIx64 "\n   Memcheck:%s\n", finding_kind_name(finding->kind),
	        finding->fingerprint, head);
	put_valgrind_frames(out, stack);
	fputs("}\n", out);
	free(head);
}

/* To Valgrind each width is a kind of its own, and its string functions go byte by byte. */
static void put_access_entries(FILE *out, const struct finding *finding)
{
	const struct stack *stack = finding_culprit(finding);

	while (stack->caller && frame_is_c_runtime(stack->frame))
		stack = stack->caller;
	if (finding->accesses_in_libc)
		put_valgrind_entry(out, finding, xstrdup("Addr1\n   ..."), stack);
	for (unsigned width = 1; width <= WIDEST_ACCESS; width *= 2)
		if (finding->access_widths & width)
			put_valgrind_entry(out, finding, xasprintf("Addr%u", width), stack);
}

static void put_valgrind_rule(struct page *page, const struct finding *finding)
{
	const struct example *first = &finding->first;
	bool is_leak = finding_is_leak(finding);
	unsigned target = error_target(finding);
	/* Valgrind shows a realloc as malloc, realloc or reallocarray. */
	const char *allocator =
		first->allocated_by == CALL_REALLOC ? "*alloc*" : call_symbol(first->allocated_by);

	if (is_leak ? !first->stack : !target) {
		put_comment(page, finding, "No rule can match ");
		return;
	}
	put_comment(page, finding, "");
	if (is_leak)
		put_valgrind_entry(page->out, finding, xasprintf("Leak\n   fun:%s", allocator),
		                   first->stack);
	else if (target == TARGET_BAD_FREE)
		put_valgrind_entry(page->out, finding,
		                   xasprintf("Free\n   fun:%s", call_symbol(first->released_by)),
		                   finding_culprit(finding));
	else
		put_access_entries(page->out, finding);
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
