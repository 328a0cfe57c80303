#include "cli/outputs.h"

#include "cli/output_name.h"
#include "cli/progress.h"
#include "host/load/inputs.h"
#include "shared/base/number.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
	const char *name;
	report_writer *write;
} formats[] = {
	{ "text", write_text },       { "json", write_json },
	{ "html", write_html },       { "sarif", write_sarif },
	{ "junit", write_junit },     { "github", write_github },
	{ "folded", write_folded },   { "baseline", write_baseline },
	{ "lsan", write_lsan_rules }, { "valgrind", write_valgrind_rules },
	{ "ctest", write_ctest },     { "pprof", write_pprof },
};

static const char *format_choice(size_t index)
{
	return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static const char *weight_choice(size_t index)
{
	return index < WEIGHT_COUNT ? weight_name((enum weight)index) : NULL;
}

/* Completes the last output if it lacks just this, and else begins another. */
static void add_output(struct outputs *outputs, report_writer *write, const char *path)
{
	struct output *last =
		outputs->list.count ? &outputs->list.items[outputs->list.count - 1] : NULL;

	if (!last || (write && last->write) || (path && last->path)) {
		array_push(&outputs->list, (struct output){ 0 });
		last = &outputs->list.items[outputs->list.count - 1];
	}
	if (write)
		last->write = write;
	if (path)
		last->path = xstrdup(path);
}

static const char *add_format(void *outputs, const char *value)
{
	size_t length = strcspn(value, ":");

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (strncasecmp(value, formats[i].name, length) == 0 && !formats[i].name[length]) {
			add_output(outputs, formats[i].write,
			           value[length] ? value + length + 1 : NULL);
			return NULL;
		}
	}
	return cli_expect_choice(format_choice);
}

static const char *set_weight(void *settings, const char *value)
{
	struct outputs *outputs = settings;

	outputs->weight_was_named = true;
	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
		outputs->style.weight = weight;
		if (strcasecmp(value, weight_name(weight)) == 0)
			return NULL;
	}
	return cli_expect_choice(weight_choice);
}

static const char *add_json(void *outputs, const char *value)
{
	(void)value;
	add_output(outputs, write_json, NULL);
	return NULL;
}

static const char *add_path(void *outputs, const char *value)
{
	add_output(outputs, NULL, value);
	return NULL;
}

static const char *set_top(void *top, const char *value)
{
	return parse_positive(value, top) ? NULL : "a whole number above 0";
}

static const struct option_spec output_option_table[] = {
	{ "format", "NAME[:FILE]", "{}; may be repeated", .set = add_format,
	  .choice = format_choice, .completion = COMPLETE_CHOICE_AND_FILE },
	{ "json", NULL, "the same as --format=json", .set = add_json },
	{ "output", "FILE", "write that format here; takes %p, %h and %q{VAR}", .set = add_path,
	  .completion = COMPLETE_FILE, .letter = 'o' },
	{ "all", NULL, "leave no finding and no frame out of the text", .set = cli_set_flag,
	  .offset = offsetof(struct outputs, style.shows_all) },
	{ "top", "N", "add the profile to text and json, with N call sites in each table",
	  .set = set_top, .offset = offsetof(struct outputs, style.top) },
	{ "by", "WEIGHT", "of folded stacks: {}", .set = set_weight, .choice = weight_choice },
	{ "source-root", "DIR", "the repository, for paths in sarif, junit and github",
	  .set = cli_set_text, .offset = offsetof(struct outputs, style.source_root),
	  .completion = COMPLETE_FOLDER },
	{ 0 },
};

void add_output_options(struct cli_options *cli, struct outputs *outputs)
{
	cli_add(cli, output_option_table, outputs);
}

static bool is_file(const struct output *output)
{
	return output->path && strcmp(output->path, "-") != 0;
}

static bool is_among(const struct stat *file, const char *const *paths, size_t count)
{
	struct stat other;

	for (size_t i = 0; i < count; i++)
		if (stat(paths[i], &other) == 0 && other.st_dev == file->st_dev &&
		    other.st_ino == file->st_ino)
			return true;
	return false;
}

/* Why the path must not or cannot be written, or NULL. */
static const char *why_unwritable(const char *path, const struct gate_options *gate,
                                  char *const inputs[])
{
	struct stat file;

	if (stat(path, &file) != 0) {
		char *copy = xstrdup(path);
		int error = errno;

		if (*path && error == ENOENT)
			error = access(dirname(copy), W_OK | X_OK) == 0 ? 0 : errno;
		free(copy);
		return error ? strerror(error) : NULL;
	}
	if (S_ISDIR(file.st_mode))
		return strerror(EISDIR);
	if (is_trace_file(path))
		return "it is a trace";
	if (S_ISREG(file.st_mode) &&
	    (is_among(&file, (const char *const *)inputs, (size_t)countargv(inputs)) ||
	     is_among(&file, gate->suppression_files.items, gate->suppression_files.count) ||
	     is_among(&file, gate->baseline_files.items, gate->baseline_files.count)))
		return "it is an input";
	return access(path, W_OK) == 0 ? NULL : strerror(errno);
}

/* A command that runs a program writes its reports to standard error, among other lines. */
static bool is_binary_among_text(const struct output *output, const struct command *command)
{
	return output->write == write_pprof && !is_file(output) &&
	       (isatty(STDOUT_FILENO) || (!output->path && command->runs_program));
}

static bool can_share_stream(const struct output *output)
{
	return output->write == write_text || output->write == write_github;
}

static bool collide(const struct output *a, const struct output *b)
{
	if (a->path && b->path ? strcmp(a->path, b->path) != 0 : a->path != b->path)
		return false;
	return is_file(a) || !can_share_stream(a) || !can_share_stream(b);
}

static bool has_format(const struct outputs *outputs, report_writer *write)
{
	for (size_t i = 0; i < outputs->list.count; i++)
		if (outputs->list.items[i].write == write)
			return true;
	return false;
}

bool outputs_show_holders(const struct outputs *outputs)
{
	return outputs->style.top || has_format(outputs, write_html);
}

static void ask_for_profile(const struct outputs *outputs, const struct command *command,
                            struct analysis_options *analysis)
{
	bool folds = has_format(outputs, write_folded);

	if (outputs->weight_was_named && !folds)
		cli_usage_error(command, "--by goes with --format=folded");
	analysis->wants_stacks = has_format(outputs, write_pprof);
	analysis->needs_profile = outputs->style.top || analysis->wants_stacks ||
	                          (folds && outputs->style.weight != WEIGHT_LEAKED);
	analysis->wants_profile = analysis->needs_profile;
	analysis->weights = folds ? 1U << outputs->style.weight : 0;
	if (has_format(outputs, write_html)) {
		analysis->wants_profile = true;
		analysis->weights = ALL_WEIGHTS;
	}
}

/* If this run gets no verdict, an earlier one must not stand for it. Rules and baselines stay. */
static void empty_earlier_report(const struct output *output)
{
	if (is_file(output) && output->write != write_baseline &&
	    output->write != write_lsan_rules && output->write != write_valgrind_rules &&
	    truncate(output->path, 0) != 0)
		errno = 0; /* it is new, or no regular file */
}

void outputs_prepare(struct outputs *outputs, const struct command *command,
                     struct gate_options *gate, char *const inputs[])
{
	if (!outputs->list.count)
		add_output(outputs, write_text, NULL);
	ask_for_profile(outputs, command, &gate->analysis);
	for (size_t i = 0; i < outputs->list.count; i++) {
		struct output *output = &outputs->list.items[i];
		char *pattern = output->path;

		if (!output->write)
			output->write = write_text;
		output->path = pattern ? expand_output_name(command, pattern) : NULL;
		free(pattern);
		const char *problem =
			is_file(output) ? why_unwritable(output->path, gate, inputs) : NULL;

		if (problem)
			cli_usage_error(command, "cannot write %s: %s", output->path, problem);
		if (is_binary_among_text(output, command))
			cli_usage_error(command, "pprof's format is not text: give it a file, as "
			                         "--format=pprof:heap.pb.gz");
		for (size_t j = 0; j < i; j++)
			if (collide(output, &outputs->list.items[j]))
				cli_usage_error(command,
				                "two formats go to one place: give each its "
				                "own file, as --format=NAME:FILE");
	}
	for (size_t i = 0; i < outputs->list.count; i++)
		empty_earlier_report(&outputs->list.items[i]);
}

bool wants_colour(FILE *stream)
{
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(fileno(stream)) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool write_output(const struct output *output, struct report_style style,
                         const struct result *result, FILE *stream)
{
	FILE *out = output->path ? stdout : stream;

	if (is_file(output)) {
		/* The program may have left a trace there since the names were checked. */
		errno = EEXIST;
		out = is_trace_file(output->path) ? NULL : fopen(output->path, "we");
		if (!out)
			return false;
	}
	style.colour = wants_colour(out);
	output->write(out, result, &style);
	if (!is_file(output))
		return true;
	bool ok = !ferror(out);

	return fclose(out) == 0 && ok;
}

bool outputs_write(const struct outputs *outputs, const struct result *result, FILE *stream)
{
	bool ok = true;

	progress_clear();
	if (result->profile.omitted_calls)
		cli_message("the profile lacks the %" PRIu64
		            " allocations of processes that ended early, "
		            "as --max-trace-size left room only for their verdicts",
		            result->profile.omitted_calls);
	for (size_t i = 0; i < outputs->list.count; i++) {
		const struct output *output = &outputs->list.items[i];

		if (!write_output(output, outputs->style, result, stream)) {
			cli_message("cannot write %s: %s", output->path, strerror(errno));
			ok = false;
		}
	}
	return ok;
}

void outputs_free(struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.count; i++)
		free(outputs->list.items[i].path);
	array_free(&outputs->list);
}
