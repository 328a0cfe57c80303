#include "exercise.h"

#include "host/analysis/analyse.h"
#include "host/analysis/gate/gate.h"
#include "host/dump/dump.h"
#include "host/replay/survey.h"
#include "host/report/formats.h"

#include <sys/mman.h>
#include <unistd.h>

int file_of(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

static void report(FILE *nowhere, struct trace *trace, bool wants_profile)
{
	struct result result = { 0 };

	analyse_trace(&result, trace, &(struct analysis_options){ .wants_profile = wants_profile });
	result_judge(&result, &(struct gate){ 0 });
	if (trace_damage(trace) && result.verdict == VERDICT_PASS)
		abort();
	write_text(nowhere, &result, &(struct report_style){ 0 });
	write_json(nowhere, &result, &(struct report_style){ 0 });
	result_free(&result);
}

void exercise_trace(struct trace *trace)
{
	static FILE *nowhere;

	if (!nowhere)
		nowhere = fopen("/dev/null", "w");
	report(nowhere, trace, false);
	report(nowhere, trace, true);
	dump_trace(nowhere, trace, &dump_as_text, &(struct dump_filter){ 0 });
	dump_trace(nowhere, trace, &dump_as_csv, &(struct dump_filter){ 0 });
	dump_trace(nowhere, trace, &dump_as_jsonl, &(struct dump_filter){ 0 });
	for (uint32_t id = 1; id < trace_catalog(trace)->processes.count; id++) {
		struct survey survey = { .trace = trace, .process = id };

		survey_take(&survey);
		survey_free(&survey);
	}
}
