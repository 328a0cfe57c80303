#include "host/report/text/page.h"

#include "host/report/wording.h"
#include "host/stacks/fold.h"
#include "host/stacks/frame_text.h"
#include "host/stacks/readable_name.h"
#include "host/stacks/site.h"
#include "host/util/hash.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

enum {
	FRAMES_SHOWN = 12,
	SYSTEM_FRAMES_SHOWN = 4, /* of those above the user's first: half from each end */
	LINKS_SHOWN = 8,
	LONGEST_LINE = 160,
	LONGEST_COMMAND = 200
};

struct page page_open(FILE *out, const struct result *result, const struct report_style *style)
{
	return (struct page){ .out = out,
		              .style = *style,
		              .folded_stacks = xcalloc(1, sizeof(struct stack_pool)),
		              .folder = getcwd(NULL, 0),
		              .names_programs = result->process_count > 1 };
}

void page_close(struct page *page)
{
	sources_free(&page->sources);
	pool_free(page->folded_stacks);
	free(page->folded_stacks);
	id_map_free(&page->file_names);
	free(page->folder);
}

void page_put(struct page *page, enum ink ink, const char *format, ...)
{
	static const char *const codes[] = {
		[INK_BOLD] = "1",       [INK_FAINT] = "2",   [INK_BAD] = "1;31",
		[INK_WARNING] = "1;33", [INK_GOOD] = "1;32", [INK_LOCATION] = "36",
	};
	va_list arguments;

	va_start(arguments, format);
	char *raw = xvasprintf(format, arguments);
	char *safe = text_for_terminal(raw);

	va_end(arguments);
	if (page->style.colour && ink != INK_PLAIN)
		fprintf(page->out, "\033[%sm%s\033[0m", codes[ink], safe);
	else
		fputs(safe, page->out);
	free(safe);
	free(raw);
}

void page_end_line(struct page *page)
{
	fputc('\n', page->out);
}

void page_heading(struct page *page, const char *heading)
{
	page_end_line(page);
	page_put(page, INK_BOLD, "%s", heading);
	page_end_line(page);
}

size_t page_room(const struct page *page, size_t count, size_t room)
{
	return page->style.shows_all || count <= room + 1 ? count : room;
}

void page_omitted(struct page *page, size_t shown, size_t count)
{
	if (shown == count)
		return;
	page_put(page, INK_FAINT, "   ... and %s more (--all lists them)",
	         number_phrase(count - shown).text);
	page_end_line(page);
}

static void put_shortened(struct page *page, enum ink ink, const char *text, size_t room)
{
	size_t length = page_room(page, strlen(text), room);

	while (length && (text[length] & 0xC0) == 0x80)
		length--;
	page_put(page, ink, "%.*s%s", (int)length, text, text[length] ? "..." : "");
}

/* Kept, since resolving links for each frame would be most of the time of a long report. */
static const char *shown_file_name(struct page *page, const struct frame *frame)
{
	uint64_t *known =
		id_map_slot(&page->file_names, hash_text(hash_text(0, frame->path), frame->file));

	if (!*known) {
		char *name = source_path_within(frame, page->folder);

		name = name ? name : realpath(frame->path, NULL);
		*known = (uintptr_t)pool_text(page->folded_stacks, name ? name : frame->file);
		free(name);
	}
	return (const char *)*known;
}

char *page_location(struct page *page, const struct frame *frame)
{
	if (!frame_has_line(frame))
		return frame->address && (frame->is_own || !frame->function)
		               ? frame_location(frame, NULL)
		               : xstrdup(frame_module_name(frame));
	return frame_location(frame, shown_file_name(page, frame));
}

char *page_function(const struct page *page, const char *function)
{
	return page->style.shows_all ? xstrdup(function) : readable_name(function);
}

const struct stack *page_frames(const struct page *page, const struct stack *stack)
{
	return page->style.shows_all ? stack : stack_folded(page->folded_stacks, stack);
}

bool page_shows_apart(const struct page *page, const struct finding *finding)
{
	return page->style.shows_all || !finding->root;
}

void page_frame(struct page *page, const struct frame *frame)
{
	enum ink ink = frame->is_own ? INK_PLAIN : INK_FAINT;
	bool has_line = frame_has_line(frame);
	char *location = page_location(page, frame);

	page_put(page, frame->is_own && has_line ? INK_LOCATION : ink, "%s", location);
	page->showed_lines |= frame->is_own && has_line;
	page->lacked_lines |= frame->is_own && !has_line && !frame->debug_problem;
	if (frame->debug_problem &&
	    (!page->with_problem || frame->is_own > page->with_problem->is_own))
		page->with_problem = frame;
	free(location);
	if (frame->function) {
		char *name = page_function(page, frame->function);

		page_put(page, INK_FAINT, " in ");
		page_put(page, ink, "%s", name);
		free(name);
	}
}

void page_site(struct page *page, const struct frame *frame)
{
	if (frame)
		page_frame(page, frame);
	else
		page_put(page, INK_PLAIN, "no stack");
}

void page_process(struct page *page, const char *command)
{
	page_put(page, INK_FAINT, "   process: ");
	put_shortened(page, INK_FAINT, command, LONGEST_COMMAND);
	page_end_line(page);
}

static void put_source_line(struct page *page, const struct frame *frame)
{
	char *line = source_line(&page->sources, frame);

	if (!line)
		return;
	page_put(page, INK_FAINT, "%12u | ", frame->line);
	put_shortened(page, INK_BOLD, line, LONGEST_LINE);
	page_end_line(page);
	free(line);
}

static void put_skipped_frames(struct page *page, size_t count)
{
	if (!count)
		return;
	page_put(page, INK_FAINT, "      ... %s", count_phrase(count, "more frame").text);
	page_end_line(page);
}

void page_stack(struct page *page, const struct stack *stack)
{
	stack = page_frames(page, stack);
	const struct stack *own = stack_own_part(stack);
	const struct stack *site = stack_past_wrappers(stack);
	size_t depth = stack_useful_depth(stack);
	size_t above = 0;

	for (const struct stack *part = stack; part != own; part = part->caller)
		above++;
	size_t hidden = above - page_room(page, above, SYSTEM_FRAMES_SHOWN);
	size_t end = above + page_room(page, depth > above ? depth - above : 1, FRAMES_SHOWN);

	for (size_t i = 0; stack && i < end; i++, stack = stack->caller) {
		if (i == SYSTEM_FRAMES_SHOWN / 2)
			put_skipped_frames(page, hidden);
		if (i >= SYSTEM_FRAMES_SHOWN / 2 && i < SYSTEM_FRAMES_SHOWN / 2 + hidden)
			continue;
		page_put(page, INK_PLAIN, "      ");
		page_frame(page, stack->frame);
		page_end_line(page);
		if (stack == own || stack == site)
			put_source_line(page, stack->frame);
	}
	put_skipped_frames(page, depth > end ? depth - end : 0);
}

void page_headline(struct page *page, const struct finding *finding)
{
	char *description = describe_finding(finding);

	page_put(page, INK_FAINT, "#%zu ", finding->index + 1);
	if (finding->novelty == NOVELTY_NEW || finding->novelty == NOVELTY_GROWN)
		page_put(page, INK_WARNING, "%s ", novelty_name(finding->novelty));
	page_put(page, finding->gated ? INK_BAD : INK_PLAIN,
	         "%s: ", finding_kind_name(finding->kind));
	page_put(page, finding->gated ? INK_BOLD : INK_PLAIN, "%s", description);
	if (!finding_is_leak(finding) && finding->count > 1)
		page_put(page, INK_PLAIN, " (%s)", count_phrase(finding->count, "time").text);
	free(description);
}

static void put_names(struct page *page, const char *noun, const struct name_list *list)
{
	char *names = describe_names(list);

	if (!names)
		return;
	page_put(page, INK_PLAIN, "   %s%s: ", noun, list->count > 1 ? "s" : "");
	page_put(page, INK_BOLD, "%s", names);
	page_end_line(page);
	free(names);
}

static void put_block(struct page *page, const struct finding *finding)
{
	const struct example *first = &finding->first;
	size_t damaged = damaged_bytes_kept(finding);

	if (first->request) {
		page_put(page, INK_FAINT, "   %s: request %" PRIu64 ", %s at %#" PRIx64,
		         finding->count > 1 ? "first block" : "block", first->request,
		         bytes_phrase(first->size).text, first->address);
		page_end_line(page);
	}
	if (damaged) {
		page_put(page, INK_FAINT, "   found there:");
		for (size_t i = 0; i < damaged; i++)
			page_put(page, INK_FAINT, " %02x", first->bytes[i]);
		page_put(page, INK_FAINT, "%s", damaged < first->length ? " ..." : "");
		page_end_line(page);
	}
	if (page->names_programs && first->command)
		page_process(page, first->command);
	if (finding->novelty == NOVELTY_GROWN) {
		page_put(page, INK_PLAIN, "   was %s in %s",
		         bytes_phrase(finding->known_bytes).text,
		         count_phrase(finding->known_count, "block").text);
		page_end_line(page);
	}
}

/* "7 -> 3, 6; 3 -> 1" for a tree, and "1 -> 2 -> 3 -> 1" for a ring. */
static void put_shape(struct page *page, const struct finding *finding)
{
	const struct leak_shape *shape = &finding->shape;
	char *sentence = describe_shape(finding);
	bool is_chain = true;

	if (!sentence)
		return;
	page_put(page, INK_PLAIN, "   %s", sentence);
	page_end_line(page);
	page_put(page, INK_FAINT, "      by request: ");
	page_put(page, INK_BOLD, "%" PRIu64, shape->root);
	for (size_t i = 1; i < shape->link_count; i++)
		is_chain &= shape->links[i].from == shape->links[i - 1].to;
	for (const struct block_link *link = shape->links; link < shape->links + shape->link_count;
	     link++) {
		if (link == shape->links || is_chain)
			page_put(page, INK_PLAIN, " -> %" PRIu64, link->to);
		else if (link->from == link[-1].from)
			page_put(page, INK_PLAIN, ", %" PRIu64, link->to);
		else
			page_put(page, INK_PLAIN, "; %" PRIu64 " -> %" PRIu64, link->from,
			         link->to);
	}
	if (shape->held_count + shape->rings > shape->link_count)
		page_put(page, INK_FAINT, " ...");
	page_end_line(page);
	free(sentence);
}

static void put_links(struct page *page, const char *label, struct finding *const *links,
                      size_t count)
{
	size_t shown = page_room(page, count, LINKS_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const struct frame *site = finding_site(links[i]);

		page_put(page, INK_PLAIN, "   %s #%zu, %s", label, links[i]->index + 1,
		         bytes_phrase(links[i]->bytes).text);
		if (site) {
			page_put(page, INK_PLAIN, " from ");
			page_frame(page, site);
		}
		page_end_line(page);
	}
	page_omitted(page, shown, count);
}

static void put_command(struct page *page, const char *purpose, const char *command,
                        const char *directory)
{
	if (!command)
		return;
	page_put(page, INK_PLAIN, "   to %s, run", purpose);
	if (directory && page->folder && strcmp(directory, page->folder) != 0)
		page_put(page, INK_PLAIN, " in %s", directory);
	page_end_line(page);
	page_put(page, INK_GOOD, "      %s", command);
	page_end_line(page);
}

void page_finding_details(struct page *page, const struct finding *finding)
{
	struct labelled_stack stacks[MAX_FINDING_STACKS];
	size_t count = finding_stacks(finding, stacks);
	char *watch = watch_command(finding);

	put_names(page, "test", &finding->tests);
	put_names(page, "label", &finding->labels);
	put_block(page, finding);
	for (size_t i = 0; i < count; i++) {
		page_put(page, INK_PLAIN, "   %s", stacks[i].label.text);
		page_end_line(page);
		page_stack(page, stacks[i].stack);
	}
	put_shape(page, finding);
	if (finding->below.count && !page->style.shows_all)
		put_links(page, "holds", finding->below.items, finding->below.count);
	else
		put_links(page, "holds", finding->held.items, finding->held.count);
	if (!finding->below.count || page->style.shows_all || !finding->shape.rings)
		put_links(page, "held by", finding->holders.items, finding->holders.count);
	put_command(page, "check its test alone", finding->first.rerun, finding->first.directory);
	put_command(page, "find the guilty instruction", watch, finding->first.directory);
	put_command(page, "repeat it", finding->first.injection.command, finding->first.directory);
	free(watch);
}

char *page_details_as_text(struct page *page, const struct finding *finding)
{
	struct page inner = *page;
	char *text = NULL;
	size_t size;

	inner.out = open_memstream(&text, &size);
	inner.style.colour = false;
	if (!inner.out)
		xmalloc_failed(BUFSIZ);
	page_finding_details(&inner, finding);
	fclose(inner.out);
	page->sources = inner.sources;
	return text;
}
