/* Text for people: the pieces that the report, the diff and CI messages are made of. */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/report/formats.h"
#include "host/report/sources.h"

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_FAINT,
	INK_BAD,
	INK_WARNING,
	INK_GOOD,
	INK_LOCATION
};

struct page {
	FILE *out;
	struct report_style style;
	struct sources sources;
	char *folder;        /* the current one, or NULL */
	bool names_programs; /* there are several, so each finding says whose it is */
	struct stack_pool *folded_stacks;
	struct id_map
		file_names; /* as they are shown, in that pool, by their frames' path and file */
	bool showed_lines;  /* a frame of the user's code was shown with a line */
	bool lacked_lines;  /* and one without */
	const struct frame
		*with_problem; /* one shown that has a debug_problem, the user's if any */
};

struct page page_open(FILE *out, const struct result *result, const struct report_style *style);
void page_close(struct page *page);

/* Prints part of one line, whatever the arguments hold. */
PRINTF_LIKE(3) void page_put(struct page *page, enum ink ink, const char *format, ...);
void page_end_line(struct page *page);
/* After an empty line. */
void page_heading(struct page *page, const char *heading);
/* How many of `count` items to list, where a short report has room for `room`. */
size_t page_room(const struct page *page, size_t count, size_t room);
/* The line that ends a shortened list, if `shown` is less than `count`. */
void page_omitted(struct page *page, size_t shown, size_t count);

/* "src/table.c:88", or without a line "app+0x11a9". The caller frees it. */
char *page_location(struct page *page, const struct frame *frame);
/* A function's name, shortened unless all is to be shown. The caller frees it. */
char *page_function(const struct page *page, const char *function);
/* The frames to show of a stack, which live as long as the page. */
const struct stack *page_frames(const struct page *page, const struct stack *stack);
/* "src/table.c:88 in load_row". */
void page_frame(struct page *page, const struct frame *frame);
/* The same for a call site, whose frame may be NULL. */
void page_site(struct page *page, const struct frame *frame);
/* A line that names a process by its command. */
void page_process(struct page *page, const char *command);
/* A line for each frame that is worth showing. */
void page_stack(struct page *page, const struct stack *stack);
/* "#3 leak: 48 bytes in 1 block lost", without the line's end. */
void page_headline(struct page *page, const struct finding *finding);
/* All that follows the headline. */
void page_finding_details(struct page *page, const struct finding *finding);
/* The same as plain lines, for another format to carry. The caller frees them. */
char *page_details_as_text(struct page *page, const struct finding *finding);

/* Whether the finding is shown by itself, and not only as a line under its root. */
bool page_shows_apart(const struct page *page, const struct finding *finding);

/* The sections of the text report. Each prints nothing if it has nothing to say. */
void page_verdict(struct page *page, const struct result *result);
void page_gated_findings(struct page *page, const struct result *result);
void page_window(struct page *page, const struct time_window *window);
void page_other_findings(struct page *page, const struct result *result);
void page_fixed(struct page *page, const struct result *result);
void page_holders(struct page *page, const struct result *result);
void page_profile(struct page *page, const struct result *result);
