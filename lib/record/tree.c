#include "record/tree.h"

#include "base/kernel.h"
#include "record/errors.h"
#include "record/unrecorded.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	/* A child that has not spoken this long after its fork was killed before it ran. */
	FORK_PATIENCE_US = 1000000,
	DEATHS_AT_ONCE = 256,
	LISTED_PROCESSES = 8
};

#define copy_array(to, from)                                                                       \
	((to)->count = (to)->capacity = (from)->count,                                             \
	 (to)->items = (from)->count ? xmemdup((from)->items,                                      \
	                                       (from)->count * sizeof(__typeof__(*(from)->items)), \
	                                       (from)->count * sizeof(__typeof__(*(from)->items))) \
	                             : NULL)

struct process *tree_process(struct recorder *recorder, uint32_t number)
{
	size_t at = recorder->processes.count;

	while (at && recorder->processes.items[at - 1]->number > number)
		at--;
	if (at && recorder->processes.items[at - 1]->number == number)
		return recorder->processes.items[at - 1];
	struct process *process = xcalloc(1, sizeof *process);

	process->number = number;
	process->pidfd = -1;
	process->info.start_us = recorder->time_us;
	array_push(&recorder->processes, process);
	memmove(&recorder->processes.items[at + 1], &recorder->processes.items[at],
	        (recorder->processes.count - 1 - at) * sizeof(struct process *));
	recorder->processes.items[at] = process;
	return process;
}

void tree_find_rings(struct recorder *recorder)
{
	struct session *session = recorder->host.session;
	uint32_t count = MIN(session->rings_in_use, (uint32_t)MAX_RINGS);

	while (recorder->rings.count < count) {
		struct ring *ring = session_map_ring(session, (uint32_t)recorder->rings.count);

		if (!ring)
			xmalloc_failed(sizeof *ring);
		array_push(&recorder->rings, (struct mapped_ring){ ring, false });
	}
	for (uint32_t index = 0; index < count; index++) {
		struct mapped_ring *mapped = &recorder->rings.items[index];
		uint32_t owner = mapped->is_read ? 0 : session->ring_owners[index];

		if (!owner)
			continue;
		struct process *process = tree_process(recorder, owner);

		mapped->is_read = true;
		array_push(&process->sources,
		           (struct source){ .ring = mapped->ring, .index = index, .thread = 1 });
	}
}

/* The pid's descriptor, or -1. Sets `*is_gone` if it has been reaped already. */
static int watch_pid(struct recorder *recorder, uint32_t pid, bool *is_gone)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct epoll_event event = { EPOLLIN, { .fd = pidfd } };

	if (pidfd >= 0)
		epoll_ctl(recorder->events, EPOLL_CTL_ADD, pidfd, &event);
	else
		*is_gone = errno == ESRCH;
	return pidfd;
}

static void stop_watching(int pidfd)
{
	if (pidfd >= 0)
		close(pidfd);
}

static struct launch *launch_of(const struct recorder *recorder, uint32_t pid)
{
	for (size_t i = 0; i < recorder->launches.count; i++)
		if (recorder->launches.items[i].pid == pid)
			return &recorder->launches.items[i];
	return NULL;
}

void tree_cancel_launch(struct recorder *recorder, uint32_t pid)
{
	struct launch *launch = launch_of(recorder, pid);

	if (!launch)
		return;
	stop_watching(launch->pidfd);
	free(launch->path);
	*launch = recorder->launches.items[--recorder->launches.count];
}

void tree_expect_launch(struct recorder *recorder, uint32_t parent,
                        const struct launch_message *message, const char *path, bool can_watch)
{
	const uint64_t *begun = id_map_find(&recorder->begin_stamps, message->pid);

	if (begun && *begun > message->stamp)
		return;
	struct launch launch = { .pid = message->pid,
		                 .parent = parent,
		                 .path = xstrdup(path),
		                 .pidfd = -1,
		                 .can_watch = can_watch };

	tree_cancel_launch(recorder, message->pid);
	if (can_watch)
		launch.pidfd = watch_pid(recorder, launch.pid, &launch.is_dead);
	array_push(&recorder->launches, launch);
}

void tree_watch(struct recorder *recorder, struct process *process)
{
	const struct begin_message *begin = &process->begin;

	process->info.pid = begin->pid;
	process->info.mode = begin->mode == MODE_DEBUG ? MODE_DEBUG : MODE_RELEASE;
	process->info.forked = begin->forked_from;
	if (!begin->pid_is_foreign)
		process->pidfd = watch_pid(recorder, begin->pid, &process->is_dead);
}

/* A namespace is unknown, and 0, where there is no /proc. */
static bool in_same_namespace(const struct begin_message *one, const struct begin_message *other)
{
	return one->pid_namespace && other->pid_namespace
	               ? one->pid_namespace == other->pid_namespace
	               : one->pid_is_foreign == other->pid_is_foreign;
}

/* The image that had this one's pid, which an exec has just replaced. */
static struct process *replaced_image(const struct recorder *recorder,
                                      const struct process *process)
{
	for (size_t i = 0; !process->begin.forked_from && i < recorder->processes.count; i++) {
		struct process *other = recorder->processes.items[i];

		if (other->number < process->number && other->phase == PHASE_RUNNING &&
		    other->info.ending == ENDING_UNKNOWN && other->info.pid == process->info.pid &&
		    in_same_namespace(&other->begin, &process->begin))
			return other;
	}
	return NULL;
}

void tree_start(struct recorder *recorder, struct process *process)
{
	struct process *replaced = replaced_image(recorder, process);
	const struct launch *launch =
		process->begin.forked_from ? NULL : launch_of(recorder, process->info.pid);
	const uint64_t *parent = id_map_find(&recorder->trace_ids, process->begin.parent_pid);

	if (!process->info.parent && parent)
		process->info.parent = (uint32_t)*parent;
	if (replaced) {
		process->info.parent = trace_stream_process(replaced->stream);
		replaced->info.ending = ENDING_EXEC;
		replaced->is_finishing = true;
	}
	if (launch) {
		process->info.parent = launch->parent;
		tree_cancel_launch(recorder, process->info.pid);
	}
	process->stream = trace_stream_begin(recorder->writer, &process->info);
	process->phase = PHASE_RUNNING;
	for (size_t i = 0; i < process->loaded.count; i++)
		if (process->loaded.items[i]->id)
			trace_stream_module(process->stream, process->loaded.items[i]->id);
	if (!process->info.pid)
		return;
	*id_map_slot(&recorder->trace_ids, process->info.pid) =
		trace_stream_process(process->stream);
	if (!process->begin.forked_from)
		*id_map_slot(&recorder->begin_stamps, process->info.pid) = process->begin_stamp;
}

void tree_expect_fork(struct recorder *recorder, const struct process *parent, uint32_t number)
{
	struct process *child = tree_process(recorder, number);

	if (child->phase != PHASE_EXPECTED || child->info.parent)
		return;
	child->info.parent = trace_stream_process(parent->stream);
	for (size_t i = 0; i < parent->info.command.count; i++)
		array_push(&child->info.command, xstrdup(parent->info.command.items[i]));
	for (size_t i = 0; i < parent->loaded.count; i++)
		parent->loaded.items[i]->users++;
	copy_array(&child->loaded, &parent->loaded);
	copy_array(&child->modules, &parent->modules);
	copy_array(&child->frames.ids, &parent->frames.ids);
	copy_array(&child->stacks.ids, &parent->stacks.ids);
	address_map_inherit(&child->blocks, &parent->blocks);
}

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

/* Such pids cannot be watched, but the kernel kills them all when the first of them ends. */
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

void tree_notice_deaths(struct recorder *recorder)
{
	struct epoll_event events[DEATHS_AT_ONCE];
	int count = epoll_wait(recorder->events, events, DEATHS_AT_ONCE, 0);

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == recorder->host.socket)
			host_answer_requests(&recorder->host);
		else
			notice_death(recorder, events[i].data.fd);
	}
	/* Only one that was dead before a drain has had all its entries taken. */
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
		         recorder->time_us > process->info.start_us + FORK_PATIENCE_US);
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

	if (info->ending == ENDING_UNKNOWN && launch_of(recorder, info->pid))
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
	if (!info->end_us)
		info->end_us = recorder->time_us;
	trace_stream_end(process->stream, info);
}

static void release_rings(struct recorder *recorder, const struct process *process)
{
	for (size_t i = 0; i < process->sources.count; i++) {
		const struct source *source = &process->sources.items[i];

		source->ring->head = source->ring->tail = 0;
		source->ring->events_lost = false;
		recorder->rings.items[source->index].is_read = false;
		recorder->host.session->ring_owners[source->index] = 0;
	}
}

static void free_process(struct recorder *recorder, struct process *process)
{
	stop_watching(process->pidfd);
	for (size_t i = 0; i < process->loaded.count; i++)
		code_release_module(recorder->code, process->loaded.items[i]);
	for (size_t i = 0; i < process->info.command.count; i++)
		free((char *)process->info.command.items[i]);
	array_free(&process->info.command);
	free((char *)process->info.executable);
	free((char *)process->info.directory);
	array_free(&process->sources);
	array_free(&process->loaded);
	array_free(&process->modules);
	array_free(&process->frames.ids);
	array_free(&process->stacks.ids);
	address_map_free(&process->blocks);
	free(process);
}

static void finish_launch(struct recorder *recorder, const struct launch *launch)
{
	struct trace_process info = { .pid = launch->pid,
		                      .parent = launch->parent,
		                      .mode = recorder->options->mode,
		                      .start_us = recorder->time_us,
		                      .end_us = recorder->time_us,
		                      .ending =
		                              launch->is_dead ? ENDING_VANISHED : ENDING_OUTLIVED };

	apply_first_status(recorder, &info);
	unrecorded_write(recorder->writer, &info, launch->path,
	                 launch->parent ? NULL : recorder->command,
	                 recorder->host.session->runtime_path);
	tree_cancel_launch(recorder, launch->pid);
}

/* Our child's death can be seen before its status can be had. */
static bool awaits_status(const struct recorder *recorder, uint32_t pid)
{
	return pid == recorder->first_pid && !recorder->first_has_ended;
}

void tree_finish(struct recorder *recorder, bool all)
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

bool tree_is_quiet(const struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->processes.count; i++)
		if (recorder->processes.items[i]->phase != PHASE_ENDED)
			return false;
	return !recorder->launches.count;
}

static char *append_name(char *list, size_t *count, const char *path, uint32_t pid)
{
	if (++*count > LISTED_PROCESSES)
		return *count == LISTED_PROCESSES + 1 ? reconcat(list, list, " and others", NULL)
		                                      : list;
	char *longer =
		xasprintf("%s%s%s[%" PRIu32 "]", list, *list ? ", " : "", lbasename(path), pid);

	free(list);
	return longer;
}

char *tree_list_running(const struct recorder *recorder)
{
	char *list = xstrdup("");
	size_t count = 0;

	for (size_t i = 0; i < recorder->processes.count; i++) {
		const struct process *process = recorder->processes.items[i];

		if (process->phase == PHASE_RUNNING && process->info.executable &&
		    !launch_of(recorder, process->info.pid))
			list = append_name(list, &count, process->info.executable,
			                   process->info.pid);
	}
	for (size_t i = 0; i < recorder->launches.count; i++)
		list = append_name(list, &count, recorder->launches.items[i].path,
		                   recorder->launches.items[i].pid);
	return list;
}
