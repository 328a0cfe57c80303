#include "host/load/inputs.h"

#include "host/load/mask_report.h"
#include "host/load/read_json.h"
#include "host/trace/format.h"
#include "host/util/text_file.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
	MAX_SUPPRESSIONS_SIZE = 16 << 20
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

bool load_result(struct result *result, const char *path, const struct analysis_options *options,
                 struct failure *failure)
{
	if (is_trace_file(path))
		return load_trace(result, path, options, failure);
	struct json_object *root = json_read_report_file(path, failure);
	bool ok = false;

	if (root && !options->keeps_secrets)
		mask_older_report(root);
	if (root && json_is_baseline(root))
		failure_set(failure, "%s is a baseline, not a report: give it to --baseline", path);
	else if (root && (options->only.count || options->skip.count))
		failure_set(failure, "--only and --skip need traces: give them when %s is made",
		            path);
	else if (root && options->gates_deaths)
		failure_set(failure, "--gate-deaths needs traces: give it when %s is made", path);
	else if (root && options->window)
		failure_set(failure, "%s is a JSON report, and --since and --until need traces",
		            path);
	else if (root && options->needs_profile)
		failure_set(failure, "%s is a JSON report, and a profile needs traces", path);
	else if (root)
		ok = json_read_report(root, path, options->suppressions, result, failure);
	json_object_put(root);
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
		struct json_object *root = json_read_report_file(path, failure);

		ok = root &&
		     (json_is_baseline(root) ? json_read_baseline(root, path, baseline, failure)
		                             : json_read_report(root, path, options->suppressions,
		                                                &result, failure));
		json_object_put(root);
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
