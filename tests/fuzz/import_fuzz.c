/* Whatever imports must give a sound trace with those counts. $IMPORT_FORMAT names the parser. */
#include "exercise.h"

#include "host/import/import.h"

#include <unistd.h>

static void check_trace(const char *path, const struct import_summary *summary)
{
	struct failure failure;
	struct trace *trace = trace_open(path, &failure);
	uint64_t events = 0;

	if (!trace)
		abort();
	exercise_trace(trace);
	for (size_t id = 1; id < trace_catalog(trace)->processes.count; id++)
		events += trace_catalog(trace)->processes.items[id].event_count;
	if (trace_damage(trace) || events != summary->allocations + summary->frees)
		abort();
	trace_close(trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *format = getenv("IMPORT_FORMAT");
	struct import_source source = { file_of(data, size), "input",
		                        format ? import_format_named(format) : NULL, false };
	char *path = make_temp_file(".bin");
	struct import_summary summary;
	struct failure failure;
	struct trace_writer *writer = trace_writer_open(path, &failure);

	if (!writer)
		abort();
	bool is_imported = import_run(&source, writer, &summary, &failure);

	if (!trace_writer_close(writer, &failure))
		abort();
	if (is_imported)
		check_trace(path, &summary);
	unlink(path);
	free(path);
	free(summary.cut);
	close(source.fd);
	return 0;
}
