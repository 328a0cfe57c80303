/* What changed from one run to another. `now` was judged with `old` as its baseline. */
#pragma once

#include "host/report/formats.h"

void write_diff_text(FILE *out, const struct result *old, const struct result *now,
                     const struct report_style *style);
void write_diff_json(FILE *out, const struct result *old, const struct result *now);
