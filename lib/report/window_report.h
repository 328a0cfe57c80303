/* A finished window, as a section of the text report and as JSON. */
#pragma once

#include "analysis/window.h"
#include "report/json_report.h"
#include "report/page.h"

void page_window(struct page *page, const struct time_window *window);
struct json_object *json_of_window(struct json_frames *frames, const struct time_window *window);
