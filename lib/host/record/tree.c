#include "host/record/tree.h"

#include "host/record/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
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
	process->info.accesses = recorder_initial_accesses(recorder);
	process->info.start_us = recorder->time_us;
	array_push(&recorder->processes, process);
	memmove(&recorder->processes.items[at + 1], &recorder->processes.items[at],
	        (recorder->processes.count - 1 - at) * sizeof(struct process *));
	recorder->processes.items[at] = process;
	return process;
}

void tree_find_rings(struct recorder *recorder)
{
	struct session *session = recorder->server.session;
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
		array_push(
			&process->sources,
			(struct ring_reader){ .ring = mapped->ring, .index = index, .thread = 1 });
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

void tree_stop_watching(int pidfd)
{
	if (pidfd >= 0)
		close(pidfd);
}

struct launch *tree_launch_of(const struct recorder *recorder, uint32_t pid)
{
	for (size_t i = 0; i < recorder->launches.count; i++)
		if (recorder->launches.items[i].pid == pid)
			return &recorder->launches.items[i];
	return NULL;
}

void tree_cancel_launch(struct recorder *recorder, uint32_t pid)
{
	struct launch *launch = tree_launch_of(recorder, pid);

	if (!launch)
		return;
	tree_stop_watching(launch->pidfd);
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
bool tree_same_namespace(const struct begin_message *one, const struct begin_message *other)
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
		    tree_same_namespace(&other->begin, &process->begin))
			return other;
	}
	return NULL;
}

void tree_start(struct recorder *recorder, struct process *process)
{
	struct process *replaced = replaced_image(recorder, process);
	const struct launch *launch =
		process->begin.forked_from ? NULL : tree_launch_of(recorder, process->info.pid);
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
	arguments_begin_stream(recorder, process);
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
	child->info.mode = parent->info.mode;
	child->info.forked = true;
	if (parent->info.executable)
		child->info.executable = xstrdup(parent->info.executable);
	child->test = parent->test ? xstrdup(parent->test) : NULL;
	child->framework = parent->framework;
	child->runs_own_code = parent->runs_own_code;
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

bool tree_is_empty(const struct recorder *recorder)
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
		    !tree_launch_of(recorder, process->info.pid))
			list = append_name(list, &count, process->info.executable,
			                   process->info.pid);
	}
	for (size_t i = 0; i < recorder->launches.count; i++)
		list = append_name(list, &count, recorder->launches.items[i].path,
		                   recorder->launches.items[i].pid);
	return list;
}
