#include "host/record/arguments.h"

#include "host/trace/ownership.h"
#include "host/util/secrets.h"
#include "shared/base/system_path.h"

#include <sys/param.h>

static void write_arguments(struct process *process)
{
	if (!process->wrote_arguments)
		trace_stream_arguments(process->stream, process->info.command.items,
		                       process->info.command.count);
	process->wrote_arguments = true;
}

void arguments_begin_stream(struct recorder *recorder, struct process *process)
{
	const struct record_options *options = recorder->options;
	struct trace_process named = process->info;

	named.command.count = MIN(named.command.count, (size_t)1);
	named.label = options->label;
	process->stream = trace_stream_begin(recorder->writer, &named);
	if (process->test)
		trace_stream_test(process->stream, process->framework, process->test);
	/* The first command is the one that the user gave us. */
	if (options->keeps_secrets || process->runs_own_code ||
	    trace_stream_process(process->stream) == 1 ||
	    process_is_named(&process->info, &options->only))
		write_arguments(process);
	if (process->info.executable)
		arguments_notice_code(recorder, process, process->info.executable);
}

void arguments_notice_code(const struct recorder *recorder, struct process *process,
                           const char *path)
{
	process->runs_own_code |= path_is_own(path, recorder->server.session->working_folder);
	if (process->runs_own_code)
		write_arguments(process);
}

void arguments_finish(struct process *process)
{
	if (!process->wrote_arguments && process->info.command.count > 1)
		trace_stream_arguments(process->stream, (const char *[]){ "", OMITTED_ARGUMENTS },
		                       2);
}
