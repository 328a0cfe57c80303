/* Every way to print a judged result. The caller checks the stream for errors. */
#pragma once

#include "host/analysis/result.h"

#include <stdio.h>

struct report_style {
	bool colour;
	bool shows_all;          /* the text report leaves out no finding and no frame */
	const char *source_root; /* the repository, or NULL to look for it */
	uint64_t top;            /* sites in each table of the profile; 0 for no profile */
	enum weight weight;      /* of folded stacks */
};

typedef void report_writer(FILE *out, const struct result *result,
                           const struct report_style *style);

report_writer write_text, write_json, write_baseline, write_sarif, write_junit, write_github;
report_writer write_folded, write_html, write_ctest, write_pprof;
/* Rules that would suppress the gated findings. */
report_writer write_lsan_rules, write_valgrind_rules;
