/*
 * The log of `ctest -T memcheck`, which counts the lines that begin with ==PID== and hold one of
 * Valgrind's phrases. No user's text goes on those: it follows, indented.
 */
#include "host/analysis/gate/gate.h"
#include "host/report/formats.h"

#include <inttypes.h>

static void put_defect(FILE *out, const struct finding *finding, size_t total)
{
	const struct example *first = &finding->first;

	if (finding_is_leak(finding))
		fprintf(out,
		        "==0== %" PRIu64 " bytes in %" PRIu64
		        " blocks are definitely lost in loss record %zu of %zu\n",
		        finding->bytes, finding->count, finding->index + 1, total);
	else if (finding->kind == (enum finding_kind)ERROR_MISMATCHED_FREE)
		fputs("==0== Mismatched free() / delete / delete []\n", out);
	else if (kind_has_class(finding->kind, FINDING_CLASS_BAD_FREE))
		fputs("==0== Invalid free() / delete / delete[]\n", out);
	else if (kind_is_heap_error(finding->kind))
		fprintf(out, "==0== Invalid %s of size %" PRIu64 "\n",
		        first->is_read ? "read" : "write", first->length);
}

void write_ctest(FILE *out, const struct result *result, const struct report_style *style)
{
	size_t count = result_gated_count(result);

	for (size_t i = 0; i < count; i++)
		if (!result->findings.items[i]->root)
			put_defect(out, result->findings.items[i], count);
	if (result->verdict != VERDICT_PASS)
		write_text(out, result, style);
}
