#include "host/load/inputs.h"

#include "host/load/read_json.h"
#include "host/trace/format.h"
#include "host/util/text_file.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
	MAX_SUPPRESSIONS_SIZE = 1 << 30
};

bool is_trace_file(const char *path)
{
	struct stat status;
	char start[64];
	/* A look at a pipe would use up its start. */
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return false;
	size_t size = fread(start, 1, sizeof start, file);

	fclose(file);
	return size && trace_recognise(start, size);
}

static bool load_trace(struct result *result, const char *path,
                       const struct analysis_options *options, struct failure *failure)
{
	struct trace *trace = trace_open(path, failure);

	if (!trace)
		return false;
	analyse_trace(result, trace, options);
	trace_close(trace);
	return true;
}

static bool suits_options(const struct json_file *file, const struct analysis_options *options,
                          struct failure *failure)
{
	const char *path = file->path;

	if (json_is_baseline(file))
		return failure_set(failure, "%s is a baseline, not a report: give it to --baseline",
		                   path);
	if (options->only.count || options->skip.count)
		return failure_set(
			failure, "--only and --skip need traces: give them when %s is made", path);
	if (options->gates_deaths)
		return failure_set(failure, "--gate-deaths needs traces: give it when %s is made",
		                   path);
	if (options->window)
		return failure_set(
			failure, "%s is a JSON report, and --since and --until need traces", path);
	if (options->needs_profile)
		return failure_set(failure, "%s is a JSON report, and a profile needs traces",
		                   path);
	return true;
}

bool load_result(struct result *result, const char *path, const struct analysis_options *options,
                 struct failure *failure)
{
	if (is_trace_file(path))
		return load_trace(result, path, options, failure);
	struct json_file file;
	bool ok = json_open_report(&file, path, failure) &&
	          suits_options(&file, options, failure) &&
	          json_read_report(&file, options->suppressions, options->keeps_secrets, result,
	                           failure);

	json_file_close(&file);
	return ok;
}

bool load_baseline(struct baseline *baseline, const char *path,
                   const struct analysis_options *options, struct failure *failure)
{
	struct result result = { 0 };
	bool ok;

	if (is_trace_file(path)) {
		struct analysis_options without_profile = *options;

		without_profile.wants_profile = false;
		ok = load_trace(&result, path, &without_profile, failure);
	} else {
		struct json_file file;

		ok = json_open_report(&file, path, failure) &&
		     (json_is_baseline(&file) ? json_read_baseline(&file, baseline, failure)
		                              : json_read_report(&file, options->suppressions,
		                                                 false, &result, failure));
		json_file_close(&file);
	}
	baseline_add_result(baseline, &result);
	result_free(&result);
	return ok;
}

bool load_suppressions(struct suppressions *suppressions, const char *path, struct failure *failure)
{
	char *text = text_file_read(path, MAX_SUPPRESSIONS_SIZE, failure);
	bool ok = text && suppressions_parse(suppressions, text, path, failure);

	free(text);
	return ok;
}
