#include "host/import/import.h"

#include "host/import/format.h"
#include "host/import/lines.h"
#include "host/trace/format.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <sys/stat.h>

static const struct import_format *const formats[] = { &mtrace_format, &heaptrack_format,
	                                               &android_format, &rep_format,
	                                               &jsonl_format };

struct log_reader {
	struct importer importer;
	const struct import_format *format;
	void *state;
	uint64_t line_number;
};

const char *import_format_name(size_t index)
{
	return index < COUNT_OF(formats) ? formats[index]->name : NULL;
}

const struct import_format *import_format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(name, formats[i]->name) == 0)
			return formats[i];
	return NULL;
}

static COLD bool begin(struct log_reader *reader, char *line)
{
	struct failure *problem = &reader->importer.problem;

	if (line[1] && trace_recognise(line, strlen(line)))
		return failure_set(problem, "this is a heaptrace trace already; use it as it is");
	for (size_t i = 0; !reader->format && i < COUNT_OF(formats); i++)
		if (formats[i]->recognises(line))
			reader->format = formats[i];
	if (!reader->format) {
		char *names = text_list(import_format_name, "or");

		failure_set(problem, "no log of %s begins like this", names);
		free(names);
		return false;
	}
	reader->state = xcalloc(1, reader->format->state_size);
	reader->importer.summary->format = reader->format->name;
	return true;
}

static bool take_line(struct log_reader *reader, char *line, enum line_status status)
{
	struct importer *importer = &reader->importer;

	if (!*line || *line == '#')
		return true;
	if (unlikely(!reader->state) && !begin(reader, line))
		return false;
	const struct import_format *format = reader->format;

	if (likely(status == LINE_WHOLE) ||
	    (format->is_whole && format->is_whole(importer, reader->state, line)))
		return format->parse(importer, reader->state, line);
	importer_cut(importer,
	             "The log stops in the middle of line %" PRIu64
	             " and was imported up to there; "
	             "if that line is whole, end it with a newline.",
	             reader->line_number);
	return true;
}

static bool read_log(struct log_reader *reader, struct lines *lines)
{
	struct importer *importer = &reader->importer;
	enum line_status status;
	char *line;

	while (reader->line_number++,
	       (status = lines_next(lines, &line, &importer->problem)) <= LINE_UNFINISHED)
		if (!take_line(reader, line, status))
			return false;
	if (status == LINE_CUT) {
		free(importer->summary->cut);
		importer->summary->cut = xstrdup("The compressed log is cut short and was imported "
		                                 "up to there; copy or record it again.");
	}
	if (status == LINE_FAILED || reader->state)
		return status != LINE_FAILED;
	reader->line_number = 0;
	return failure_set(&importer->problem, status == LINE_CUT
	                                               ? "it is cut short before its first line"
	                                               : "it is empty");
}

bool import_run(const struct import_source *source, struct trace_writer *writer,
                struct import_summary *summary, struct failure *failure)
{
	struct log_reader reader = { .format = source->format, .importer.summary = summary };
	struct importer *importer = &reader.importer;
	struct lines *lines = lines_open(source->fd);
	struct stat info;
	bool has_date = source->reads_binaries && fstat(source->fd, &info) == 0;

	*summary = (struct import_summary){ 0 };
	import_catalog_init(&importer->catalog, writer, has_date ? info.st_mtime : 0);
	import_process_init(&importer->process, writer, summary);
	bool is_sound = read_log(&reader, lines);

	if (reader.state && reader.format->finish)
		reader.format->finish(importer, reader.state);
	/* JSON Lines has processes of its own. */
	if (reader.format != &jsonl_format)
		import_process_end(&importer->process, summary->cut);
	import_process_free(&importer->process);
	import_catalog_free(&importer->catalog);
	lines_close(lines);
	free(reader.state);
	if (is_sound)
		return true;
	if (!reader.line_number)
		return failure_set(failure, "%s: %s", source->name, importer->problem.message);
	return failure_set(failure, "%s: line %" PRIu64 ": %s", source->name, reader.line_number,
	                   importer->problem.message);
}
