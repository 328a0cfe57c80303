#include "host/record/endings.h"

#include "host/record/arguments.h"
#include "host/record/errors.h"
#include "host/record/holder_scans.h"
#include "host/record/tree.h"
#include "host/record/unrecorded.h"
#include "shared/system/kernel.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

enum {
	/* A child that has sent nothing this long after its fork was killed before it ran. */
	FORK_TIMEOUT_US = 1000000,
	DEATHS_AT_ONCE = 256
};

static void notice_death(struct recorder *recorder, int pidfd)
{
	for (size_t i = 0; i < recorder->processes.count; i++)
		recorder->processes.items[i]->is_dead |=
			recorder->processes.items[i]->pidfd == pidfd;
	for (size_t i = 0; i < recorder->launches.count; i++)
		recorder->launches.items[i].is_dead |= recorder->launches.items[i].pidfd == pidfd;
}

/* For kernels and sandboxes without pidfd_open. A zombie still counts as alive. */
static bool is_gone_unwatched(uint32_t pid, int pidfd)
{
	return pid && pidfd < 0 && kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

/*
 * Processes in another pid namespace cannot be watched. But when that namespace's pid 1 ends, the
 * kernel kills them all.
 */
static void end_namespace(struct recorder *recorder, const struct process *first)
{
	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];

		if (process->phase == PHASE_RUNNING && process->info.ending == ENDING_UNKNOWN &&
		    process->begin.pid_namespace == first->begin.pid_namespace &&
		    process->info.pid != 1) {
			process->info.ending = ENDING_VANISHED;
			process->phase = PHASE_ENDED;
		}
	}
}

void endings_notice(struct recorder *recorder)
{
	struct epoll_event events[DEATHS_AT_ONCE];
	int count = epoll_wait(recorder->events, events, DEATHS_AT_ONCE, 0);

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == recorder->server.socket)
			session_server_answer(&recorder->server);
		else
			notice_death(recorder, events[i].data.fd);
	}
	/*
	 * A process is finished only after a drain that began when it was already dead. Only then
	 * is it certain that all its entries were taken.
	 */
	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];

		if (!process->begin.pid_is_foreign)
			process->is_dead |= is_gone_unwatched(process->info.pid, process->pidfd);
		else if (process->info.pid == 1 && process->phase == PHASE_ENDED &&
		         process->begin.pid_namespace) {
			end_namespace(recorder, process);
			process->begin.pid_namespace = 0; /* its number may be given out again */
		}
		process->is_finishing |=
			process->is_dead ||
			(process->phase == PHASE_EXPECTED && !process->sources.count &&
		         recorder->time_us > process->info.start_us + FORK_TIMEOUT_US);
	}
	for (size_t i = 0; i < recorder->launches.count; i++) {
		struct launch *launch = &recorder->launches.items[i];

		launch->is_dead |=
			launch->can_watch && is_gone_unwatched(launch->pid, launch->pidfd);
		launch->is_finishing = launch->is_dead;
	}
}

/* The first process is our child, so we know how it ended even if it could not say. */
static void apply_first_status(const struct recorder *recorder, struct trace_process *info)
{
	int status = recorder->first_status;

	if (info->pid != recorder->first_pid || !recorder->first_has_ended ||
	    info->ending == ENDING_EXEC ||
	    (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && info->ending != ENDING_VANISHED))
		return;
	info->ending = WIFEXITED(status) ? ENDING_EXIT : ENDING_SIGNAL;
	info->status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
}

static void end_in_trace(struct recorder *recorder, struct process *process)
{
	struct trace_process *info = &process->info;

	if (info->ending == ENDING_UNKNOWN && tree_launch_of(recorder, info->pid))
		info->ending = ENDING_EXEC;
	if (info->ending == ENDING_UNKNOWN)
		info->ending = process->is_dead ? ENDING_VANISHED : ENDING_OUTLIVED;
	apply_first_status(recorder, info);
	if (process->phase != PHASE_ENDED && info->ending == ENDING_SIGNAL && !process->crashed &&
	    CRASH_SIGNALS & SIGNAL_BIT(info->status))
		errors_take(recorder, process, NULL,
		            &(struct heap_error){ .kind = ERROR_CRASH,
		                                  .moment = MOMENT_CRASH,
		                                  .signal = (uint8_t)info->status });
	if (process->lost_events)
		trace_stream_gap(
			process->stream,
			"Some events were lost, because a thread had no memory to log in or "
			"the log was overwritten; raise the limit on address space.");
	if (process->phase != PHASE_ENDED && info->executable &&
	    (info->ending == ENDING_EXIT || info->ending == ENDING_VANISHED) &&
	    program_is_go(info->executable))
		trace_stream_gap(
			process->stream,
			"It is a Go program, which exits without the C library and so had no "
			"leak scan; end it with C.exit, or leave it out with --skip.");
	arguments_finish(process);
	if (!info->end_us)
		info->end_us = recorder->time_us;
	trace_stream_end(process->stream, info);
}

static void release_rings(struct recorder *recorder, const struct process *process)
{
	for (size_t i = 0; i < process->sources.count; i++) {
		const struct ring_reader *source = &process->sources.items[i];

		source->ring->head = source->ring->tail = 0;
		source->ring->events_lost = false;
		recorder->rings.items[source->index].is_read = false;
		recorder->server.session->ring_owners[source->index] = 0;
	}
}

static void free_process(struct recorder *recorder, struct process *process)
{
	tree_stop_watching(process->pidfd);
	for (size_t i = 0; i < process->loaded.count; i++)
		modules_release(recorder->module_table, process->loaded.items[i]);
	for (size_t i = 0; i < process->info.command.count; i++)
		free((char *)process->info.command.items[i]);
	array_free(&process->info.command);
	free((char *)process->info.executable);
	free((char *)process->info.directory);
	free(process->test);
	text_map_free(&process->unchecked);
	array_free(&process->sources);
	array_free(&process->loaded);
	array_free(&process->modules);
	array_free(&process->frames.ids);
	array_free(&process->stacks.ids);
	holder_scans_abandon(process);
	address_map_free(&process->blocks);
	free(process);
}

static void finish_launch(struct recorder *recorder, const struct launch *launch)
{
	struct trace_process info = { .pid = launch->pid,
		                      .parent = launch->parent,
		                      .mode = recorder->options->mode,
		                      .accesses = recorder_initial_accesses(recorder),
		                      .start_us = recorder->time_us,
		                      .end_us = recorder->time_us,
		                      .ending =
		                              launch->is_dead ? ENDING_VANISHED : ENDING_OUTLIVED };

	apply_first_status(recorder, &info);
	unrecorded_write(recorder->writer, &info, launch->path,
	                 launch->parent ? NULL : recorder->command,
	                 recorder->server.session->runtime_path);
	tree_cancel_launch(recorder, launch->pid);
}

/* Our child's death can be seen before its status can be had. */
static bool awaits_status(const struct recorder *recorder, uint32_t pid)
{
	return pid == recorder->first_pid && !recorder->first_has_ended;
}

void endings_finish(struct recorder *recorder, bool all)
{
	size_t kept = 0;

	for (size_t i = 0; i < recorder->processes.count; i++) {
		struct process *process = recorder->processes.items[i];

		if (!all &&
		    (!process->is_finishing || (awaits_status(recorder, process->info.pid) &&
		                                process->info.ending != ENDING_EXEC))) {
			recorder->processes.items[kept++] = process;
			continue;
		}
		/* A child that has been forked, but has not yet had its turn to run, outlives us
		 * too. */
		if (!process->stream && process->info.parent && !process->is_finishing)
			arguments_begin_stream(recorder, process);
		if (process->stream)
			end_in_trace(recorder, process);
		if (!all)
			release_rings(recorder, process);
		free_process(recorder, process);
	}
	recorder->processes.count = kept;
	for (size_t i = recorder->launches.count; i--;) {
		const struct launch *launch = &recorder->launches.items[i];

		if (all || (launch->is_finishing && !awaits_status(recorder, launch->pid)))
			finish_launch(recorder, launch);
	}
}
