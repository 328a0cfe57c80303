/* A finished window, as a section of the text report and as JSON. */
#pragma once

#include "host/analysis/window.h"
#include "host/report/json/json_report.h"
#include "host/report/text/page.h"

void page_window(struct page *page, const struct time_window *window);
struct json_object *json_of_window(struct json_frames *frames, const struct time_window *window);
