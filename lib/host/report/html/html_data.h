/*
 * What the HTML page's script is given; page/types.d.ts describes it. Long lists keep their most
 * important part, so that the page stays within about 5 MB.
 */
#pragma once

#include "host/json/json.h"
#include "host/report/text/page.h"

struct json_object *html_data_of(const struct result *result, const struct report_style *style);

/* The rest is shared by the files behind that. */

struct html_data {
	const struct result *result;
	struct page page;
	struct json_object *frames; /* an array, which all else refers to by index */
	struct id_map frame_index;
	size_t size; /* in bytes, about, of what has been made so far */
};

/* The index of a frame with its file and line, or of just its function. `frame` may be NULL. */
struct json_object *html_frame(struct html_data *data, const struct frame *frame, bool with_line);
/* The same index, as a number. */
uint64_t html_frame_index(struct html_data *data, const struct frame *frame, bool with_line);
/* Whether it has an index already. */
bool html_has_frame(const struct html_data *data, const struct frame *frame, bool with_line);
/* Cut to a length that can be read, and with no control characters. NULL gives null. */
struct json_object *html_text(const char *text);
/* The same, and frees the text. */
struct json_object *html_take_text(char *text);
/* Adds to an array, and to the size. */
void html_append(struct html_data *data, struct json_object *array, struct json_object *value);

struct json_object *html_findings(struct html_data *data);
struct json_object *html_holders(struct html_data *data);
/* Null without a profile. */
struct json_object *html_profile(struct html_data *data);
/* After the profile, whose call sites it then keeps apart however large the tree. */
struct json_object *html_call_trees(struct html_data *data);
