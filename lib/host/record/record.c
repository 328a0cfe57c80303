/* The recorder's loop. */
#include "host/record/record.h"

#include "host/record/attachment.h"
#include "host/record/child.h"
#include "host/record/debuggers.h"
#include "host/record/drain_round.h"
#include "host/record/endings.h"
#include "host/record/resident.h"
#include "host/record/snapshots.h"
#include "host/record/tree.h"
#include "host/trace/size_limit.h"
#include "shared/session/program.h"
#include "shared/system/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	/* An event bears the time at which it was drained, to the millisecond. */
	TIME_STEP_US = 1000,
	SHORTEST_SLEEP_US = 100,
	FIRST_SLEEP_US = 1000,
	LONGEST_ACTIVE_SLEEP_US = 4000,
	LONGEST_SLEEP_US = 8000,
	/* With this many entries in a round, more are sure to be waiting. */
	BUSY_ROUND = RING_ENTRIES / 2,
	TARGET_ROUND = RING_ENTRIES / 4,
	FLUSH_INTERVAL_US = 400000,
	MMAP_THRESHOLD = 3 << 19, /* above a chunk, so those are reused; below big tables */
	/* Most stragglers end within this, and need no mention. */
	QUIET_WAIT_US = 200000
};

struct final_wait {
	uint64_t since_us;
	bool announced;
};

static uint64_t now_us(void)
{
	return kernel_nanoseconds() / 1000;
}

static size_t run_round(struct recorder *recorder)
{
	endings_notice(recorder);
	uint64_t limit = session_server_stamp(&recorder->server);

	tree_find_rings(recorder);
	size_t taken = drain_round(recorder, limit);

	endings_finish(recorder, false);
	modules_start_symbolizing(recorder->module_table);
	/* The kernel takes milliseconds to take a big process apart; compress meanwhile. */
	if (taken && tree_is_empty(recorder))
		recorder_flush(recorder);
	return taken;
}

static void print_running(const struct recorder *recorder, const char *before, const char *after)
{
	char *list = tree_list_running(recorder);
	char *line = concat(before, list, after, NULL);

	if (*list && recorder->options->print_line)
		recorder->options->print_line(line);
	free(line);
	free(list);
}

/* After the first process has ended. */
static bool keeps_waiting(const struct recorder *recorder, struct final_wait *waiting)
{
	double waited_us = (double)(recorder->time_us - waiting->since_us);

	if (tree_is_empty(recorder))
		return false;
	if (child_stop_requested() || waited_us >= recorder->options->wait_seconds * 1e6) {
		print_running(recorder, "leaving ",
		              " running, unrecorded from here on (--wait=all waits to the end)");
		return false;
	}
	if (waited_us >= QUIET_WAIT_US && !waiting->announced) {
		print_running(recorder, "the program has ended; waiting for ", "");
		waiting->announced = true;
	}
	return true;
}

/* Comes back before the rings are full enough for their writers to spend time waking us. */
static long next_sleep(long sleep_us, size_t taken)
{
	if (!taken)
		return MIN(2 * sleep_us, (long)LONGEST_SLEEP_US);
	sleep_us += taken < TARGET_ROUND ? sleep_us / 8 : -sleep_us / 4;
	return MAX(MIN(sleep_us, (long)LONGEST_ACTIVE_SLEEP_US), (long)SHORTEST_SLEEP_US);
}

static void follow(struct recorder *recorder)
{
	struct final_wait waiting = { 0 };
	uint64_t start_us = now_us();
	uint64_t flushed_us = 0;
	long sleep_us = FIRST_SLEEP_US;

	for (;;) {
		uint32_t doorbell = recorder->server.session->doorbell;

		recorder->time_us = (now_us() - start_us) / TIME_STEP_US * TIME_STEP_US;
		if (child_reap(&recorder->first_status)) {
			recorder->first_has_ended = true;
			waiting.since_us = recorder->time_us;
		}
		size_t taken = run_round(recorder);

		resident_poll(recorder);
		snapshots_poll(recorder);
		debuggers_poll(recorder);
		/* A process first met in this round may be dead already; the next round tells. */
		if (recorder->first_has_ended &&
		    (!taken || tree_is_empty(recorder) ||
		     recorder->time_us > waiting.since_us + QUIET_WAIT_US) &&
		    !keeps_waiting(recorder, &waiting))
			return;
		if (recorder->attachment && attachment_is_over(recorder))
			return;
		if (recorder->time_us >= flushed_us + FLUSH_INTERVAL_US) {
			recorder_flush(recorder);
			flushed_us = recorder->time_us;
		}
		sleep_us = next_sleep(sleep_us, taken);
		if (taken < BUSY_ROUND)
			session_server_sleep(&recorder->server, doorbell, sleep_us);
	}
}

/*
 * Opens /dev/null on any closed standard stream. Otherwise the trace could get that descriptor, and
 * messages would be written into it.
 */
static void fill_closed_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		;
	if (fd >= 0)
		close(fd);
}

/* Each live process and each module takes a descriptor. The program keeps the limit it had. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void note_unlogged(struct recorder *recorder)
{
	struct trace_process process = { .mode = recorder->options->mode,
		                         .accesses = recorder_initial_accesses(recorder),
		                         .ending = ENDING_VANISHED };

	if (!recorder->server.session->unlogged_processes)
		return;
	struct trace_stream *stream = trace_stream_begin(recorder->writer, &process);

	trace_stream_gap(stream,
	                 "A process had no memory to log in, and was not recorded; raise the "
	                 "limit on address space.");
	trace_stream_end(stream, &process);
}

static void begin_following(struct recorder *recorder)
{
	struct session_server *server = &recorder->server;
	struct epoll_event socket_event = { EPOLLIN, { .fd = server->socket } };

	raise_descriptor_limit();
	/* Fresh pages for each chunk would cost more than filling them. */
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD);
	recorder->drain_helpers = worker_pool_open();
	recorder->events = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(recorder->events, EPOLL_CTL_ADD, server->socket, &socket_event);
	recorder->module_table = module_table_open(recorder->writer, server->session->runtime_path,
	                                           recorder->options->libc_lines);
}

static void end_following(struct recorder *recorder)
{
	recorder->server.session->closed = true;
	endings_finish(recorder, true);
	snapshots_close(recorder);
	note_unlogged(recorder);
	module_table_close(recorder->module_table);
	worker_pool_close(recorder->drain_helpers);
	prefaulter_stop(&recorder->prefaulter);
	close(recorder->events);
}

static void free_recorder(struct recorder *recorder)
{
	for (size_t i = 0; i < recorder->rings.count; i++)
		munmap(recorder->rings.items[i].ring, sizeof(struct ring));
	session_server_close(&recorder->server);
	array_free(&recorder->rings);
	array_free(&recorder->processes);
	array_free(&recorder->launches);
	id_map_free(&recorder->begin_stamps);
	id_map_free(&recorder->trace_ids);
	id_map_free(&recorder->errors_seen);
	id_map_free(&recorder->culprits_printed);
	free(recorder);
}

static bool record_into(struct recorder *recorder, struct record_outcome *outcome,
                        struct failure *failure)
{
	char path[PATH_MAX];

	/*
	 * Listen before the program starts: a script may ask for a snapshot as soon as it sees the
	 * program run.
	 */
	recorder->snapshots = snapshots_open(recorder->options->output);
	pid_t pid = child_start(&recorder->server, recorder->command, &outcome->status, failure);

	if (pid < 0) {
		snapshots_close(recorder);
		trace_writer_discard(recorder->writer);
		return false;
	}
	recorder->first_pid = (uint32_t)pid;
	begin_following(recorder);
	program_locate(recorder->command[0], true, path);
	tree_expect_launch(recorder, 0, &(struct launch_message){ 0, recorder->first_pid }, path,
	                   true);
	follow(recorder);
	end_following(recorder);
	bool written = trace_writer_close(recorder->writer, failure);
	int ending = recorder->first_status;

	child_release_signals();
	outcome->has_run = true;
	outcome->status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
	outcome->was_interrupted =
		WIFSIGNALED(ending) && WTERMSIG(ending) == SIGINT && child_group_was_interrupted();
	return written;
}

/* Even the header can exceed the limit on file size, and SIGXFSZ is not handled yet. */
static bool open_trace(struct recorder *recorder, struct failure *failure)
{
	const struct record_options *options = recorder->options;
	sighandler_t earlier = signal(SIGXFSZ, SIG_IGN);
	struct trace_writer *writer = trace_writer_open(options->output, failure);

	if (writer && options->max_trace_bytes &&
	    !trace_writer_limit_size(writer, options->max_trace_bytes, failure)) {
		trace_writer_discard(writer);
		writer = NULL;
	}
	signal(SIGXFSZ, earlier);
	if (writer && options->keeps_secrets)
		trace_writer_keep_secrets(writer);
	recorder->writer = writer;
	return writer;
}

static void drain_meanwhile(void *recorder)
{
	run_round(recorder);
}

static bool follow_attached(struct recorder *recorder, struct record_outcome *outcome,
                            struct failure *failure)
{
	recorder->snapshots = snapshots_open(recorder->options->output);
	begin_following(recorder);
	outcome->has_run = attachment_begin(recorder, drain_meanwhile, failure);
	if (outcome->has_run) {
		follow(recorder);
		run_round(recorder); /* for all that was logged before we were told to stop */
	}
	end_following(recorder);
	if (!outcome->has_run) {
		trace_writer_discard(recorder->writer);
		return false;
	}
	outcome->status = EXIT_SUCCESS;
	return trace_writer_close(recorder->writer, failure);
}

static bool record_attached(struct recorder *recorder, struct record_outcome *outcome,
                            struct failure *failure)
{
	child_take_signals(&recorder->server);
	bool recorded = attachment_open(recorder, failure) && open_trace(recorder, failure) &&
	                follow_attached(recorder, outcome, failure);

	attachment_close(recorder);
	child_release_signals();
	return recorded;
}

static bool record_command(struct recorder *recorder, struct record_outcome *outcome,
                           struct failure *failure)
{
	return child_exists(recorder->command[0], &outcome->status, failure) &&
	       open_trace(recorder, failure) && record_into(recorder, outcome, failure);
}

bool record_run(const struct record_options *options, char *const command[],
                struct record_outcome *outcome, struct failure *failure)
{
	struct recorder *recorder = xcalloc(1, sizeof *recorder);

	*outcome = (struct record_outcome){ .status = RECORD_FAILED };
	recorder->options = options;
	recorder->command = command;
	fill_closed_streams();
	bool recorded = session_server_open(&recorder->server, options, failure) &&
	                (options->attach_pid ? record_attached : record_command)(recorder, outcome,
	                                                                         failure);

	free_recorder(recorder);
	return recorded;
}
