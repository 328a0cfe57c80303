#include "host/import/import.h"
#include "cli/output_name.h"
#include "commands.h"
#include "host/report/wording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct settings {
	struct import_source source;
	const char *output;
	bool keeps_secrets;
};

static const char *set_output(void *output, const char *value)
{
	*(const char **)output = value;
	return *value && strcmp(value, "-") != 0 ? NULL : "a file's name";
}

static const char *set_format(void *target, const char *value)
{
	struct import_source *source = target;

	source->format = import_format_named(value);
	return source->format ? NULL : cli_expect_choice(import_format_name);
}

static const struct option_spec option_table[] = {
	{ "output", "FILE", "write the trace there, not to trace.bin", .set = set_output,
	  .offset = offsetof(struct settings, output), .completion = COMPLETE_FILE, .letter = 'o' },
	{ "from", "NAME", "{}; else the contents tell", .set = set_format,
	  .offset = offsetof(struct settings, source), .choice = import_format_name },
	KEEP_SECRETS_OPTION(offsetof(struct settings, keeps_secrets)),
	{ 0 },
};

static bool is_open_as(const char *path, int fd)
{
	struct stat named;
	struct stat opened;

	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode) &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static void print_summary(const struct import_summary *summary, const char *output)
{
	cli_message("imported %s and %s (%s) into %s",
	            count_phrase(summary->allocations, "allocation").text,
	            count_phrase(summary->frees, "free").text, summary->format, output);
	if (summary->foreign_frees)
		cli_message("not counted: %s that matched no live block",
		            count_phrase(summary->foreign_frees, "free").text);
	if (summary->implied_frees)
		cli_message("counted as freed: %s whose address was allocated again",
		            count_phrase(summary->implied_frees, "block").text);
	if (summary->ignored_lines)
		cli_message("left out: %s past the number of operations in the header",
		            count_phrase(summary->ignored_lines, "line").text);
	if (summary->cut)
		cli_message("%s", summary->cut);
}

static bool import_into(const struct settings *settings, const char *output,
                        struct failure *failure)
{
	const struct import_source *source = &settings->source;

	if (source->fd < 0)
		return failure_set(failure, "cannot read %s: %s", source->name, strerror(errno));
	if (is_open_as(output, source->fd))
		return failure_set(failure, "%s is the input; name another output with -o", output);
	struct trace_writer *writer = trace_writer_open(output, failure);
	struct import_summary summary;

	if (!writer)
		return false;
	if (settings->keeps_secrets)
		trace_writer_keep_secrets(writer);
	bool is_done = import_run(source, writer, &summary, failure);

	if (is_done)
		is_done = trace_writer_close(writer, failure);
	else
		trace_writer_discard(writer);
	if (is_done)
		print_summary(&summary, output);
	free(summary.cut);
	return is_done;
}

static int run_import(const struct command *command, int argc, char **argv)
{
	struct settings settings = { .source.reads_binaries = true, .output = "trace.bin" };
	struct cli_options cli = { 0 };
	struct failure failure;

	cli_add(&cli, option_table, &settings);
	char **paths = cli_parse(command, &cli, argc, argv);

	if (countargv(paths) != 1)
		cli_usage_error(command, "expected one log to import, or - for standard input");
	bool is_piped = strcmp(*paths, "-") == 0;
	char *output = expand_output_name(command, settings.output);

	settings.source.name = is_piped ? "standard input" : *paths;
	settings.source.fd = is_piped ? STDIN_FILENO : open(*paths, O_RDONLY | O_CLOEXEC);
	bool is_done = import_into(&settings, output, &failure);

	if (!is_done)
		cli_message("%s", failure.message);
	free(output);
	return is_done ? EXIT_PASS : EXIT_USAGE;
}

const struct command import_command = {
	.name = "import",
	.summary = "Turn another tool's log, or JSON Lines, into a trace",
	.usage = "[OPTION...] INPUT",
	.examples = "  heaptrace import mtrace.log && heaptrace report\n"
		    "  heaptrace import heaptrack.app.812.zst -o app.bin\n"
		    "  ./make-events.py | heaptrace import -\n",
	.run = run_import,
};
