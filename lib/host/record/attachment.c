#include "host/record/attachment.h"

#include "host/attach/refusal.h"
#include "host/attach/remote_call.h"
#include "host/record/child.h"
#include "host/record/resident.h"
#include "host/record/tree.h"
#include "shared/base/secret_name.h"
#include "shared/session/attach_request.h"
#include "shared/system/glibc.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

enum {
	EXEC_CHECK_INTERVAL_US = 100000
};

struct attachment {
	struct target target;
	uint64_t next_exec_check_us;
};

static bool load_library(struct target *target, const char *runtime_path, struct failure *failure)
{
	char *runtime = lrealpath(runtime_path);
	char *path = xasprintf("%.*s" ATTACH_LIBRARY, (int)(lbasename(runtime) - runtime), runtime);
	struct remote_call call = { .function = target_symbol(target->libc, "dlopen"),
		                    .data = path,
		                    .size = strlen(path) + 1,
		                    .second_argument = RTLD_NOW,
		                    .is_cancelled = child_stop_requested };

	if (!call.function) {
		call.function = target_symbol(target->libc, GLIBC_INNER_DLOPEN);
		call.second_argument |= GLIBC_INNER_DLOPEN_FLAG;
	}
	bool is_loaded =
		(call.function ||
	         refusal_set(target->pid, "its C library has no dlopen", failure)) &&
		remote_call_make(target, &call, failure) && target_survey(target, failure) &&
		(target->entry ||
	         failure_set(failure,
	                     "process %d could not load %s: install heaptrace where that process "
	                     "can read it, built for a glibc no newer than its own",
	                     target->pid, path));

	free(path);
	free(runtime);
	return is_loaded;
}

bool attachment_open(struct recorder *recorder, struct failure *failure)
{
	const struct record_options *options = recorder->options;
	struct attachment *attachment = recorder->attachment = xcalloc(1, sizeof *attachment);
	struct target *target = &attachment->target;

	/* The process would wait for a stopped recorder as soon as a ring is full. */
	signal(SIGTSTP, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	return target_open(target, options->attach_pid, options->ignores_seccomp, failure) &&
	       (target->entry ||
	        load_library(target, recorder->server.session->runtime_path, failure));
}

static void print_line(const struct recorder *recorder, const char *what)
{
	char *line = xasprintf("process %d %s", recorder->options->attach_pid, what);

	if (recorder->options->print_line)
		recorder->options->print_line(line);
	free(line);
}

bool attachment_begin(struct recorder *recorder, void (*drain)(void *recorder),
                      struct failure *failure)
{
	static const char *const refusals[] = {
		[ATTACH_UNANSWERED] = "another version of heaptrace has been attached to it",
		[ATTACH_BUSY] = "another heaptrace is attached to it; stop that one first",
		[ATTACH_NO_SESSION] = "it cannot reach our memory; run heaptrace as its user",
		[ATTACH_NO_MEMORY] = "it has no memory to log in; raise its limit on address space",
	};
	struct target *target = &recorder->attachment->target;
	struct attach_request request = { ATTACH_UNANSWERED, "" };
	struct remote_call call = { .function = target->entry,
		                    .data = &request,
		                    .size = sizeof request,
		                    .while_waiting = drain,
		                    .is_cancelled = child_stop_requested,
		                    .context = recorder };

	memcpy(request.session_value, recorder->server.value, sizeof request.session_value);
	if (!remote_call_make(target, &call, failure))
		return false;
	if (request.outcome != ATTACH_DONE)
		return refusal_set(
			target->pid,
			refusals[request.outcome < COUNT_OF(refusals) ? request.outcome : 0],
			failure);
	print_line(recorder, "is being recorded; Ctrl-C stops that, and leaves it running");
	return true;
}

static void add_argument(struct recorder *recorder, struct process *process, const char *word)
{
	(void)recorder;
	/* A program that sets its title pads it with zeroes. */
	if (*word)
		array_push(&process->info.command, xstrdup(word));
}

static void add_secret(struct recorder *recorder, struct process *process, const char *variable)
{
	(void)process;
	if (secret_in_variable(variable))
		trace_writer_add_secret(recorder->writer, secret_in_variable(variable));
}

static void read_words(struct recorder *recorder, struct process *process, const char *name,
                       void (*add)(struct recorder *, struct process *, const char *))
{
	char *path = xasprintf("/proc/%u/%s", process->info.pid, name);
	FILE *file = fopen(path, "re");
	char *word = NULL;
	size_t room = 0;

	while (file && getdelim(&word, &room, '\0', file) > 0)
		add(recorder, process, word);
	if (file)
		fclose(file);
	free(word);
	free(path);
}

void attachment_start_process(struct recorder *recorder, struct process *process)
{
	read_words(recorder, process, "environ", add_secret);
	read_words(recorder, process, "cmdline", add_argument);
	process->is_attached = true;
	tree_start(recorder, process);
	trace_stream_gap(
		process->stream,
		"It was attached to while it ran, so its earlier blocks are unknown and no "
		"leak scan was made; for a verdict, start it under heaptrace record.");
}

bool attachment_is_over(struct recorder *recorder)
{
	struct attachment *attachment = recorder->attachment;
	bool has_changed = false;

	if (recorder->time_us >= attachment->next_exec_check_us) {
		attachment->next_exec_check_us = recorder->time_us + EXEC_CHECK_INTERVAL_US;
		has_changed = !target_is_unchanged(&attachment->target);
	}
	if (has_changed)
		print_line(recorder, "has ended, or has become another program");
	else if (!child_stop_requested() &&
	         (double)recorder->time_us < recorder->options->duration_seconds * 1e6)
		return false;
	for (size_t i = 0; i < recorder->processes.count; i++) {
		if (!has_changed)
			resident_sample(recorder, recorder->processes.items[i]);
		recorder->processes.items[i]->info.ending = ENDING_DETACHED;
	}
	return true;
}

void attachment_close(struct recorder *recorder)
{
	if (!recorder->attachment)
		return;
	/* The process keeps its rings mapped, and would keep their memory. */
	recorder->server.session->closed = true;
	if (recorder->server.memory >= 0)
		fallocate(recorder->server.memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		          sizeof(struct session), SESSION_BYTES - sizeof(struct session));
	target_close(&recorder->attachment->target);
	free(recorder->attachment);
}
