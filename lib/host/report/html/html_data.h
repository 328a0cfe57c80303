/*
 * What the HTML page's script is given; page/types.d.ts describes it. Long lists keep their most
 * important part, so that the page stays under 5 MB.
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
/* Cut to a length that can be read, and with no control characters. NULL gives null. */
struct json_object *html_text(const char *text);
/* The same, and frees the text. */
struct json_object *html_take_text(char *text);
/* Adds to an array, and to the size. */
void html_append(struct html_data *data, struct json_object *array, struct json_object *value);

struct json_object *html_findings(struct html_data *data);
/* Null without a profile. */
struct json_object *html_profile(struct html_data *data);
struct json_object *html_flames(struct html_data *data);
