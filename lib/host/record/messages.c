#include "host/record/messages.h"

#include "host/record/arguments.h"
#include "host/record/attachment.h"
#include "host/record/errors.h"
#include "host/record/holder_scans.h"
#include "host/record/mappings.h"
#include "host/record/resident.h"
#include "host/record/snapshots.h"
#include "host/record/tree.h"
#include "host/util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MAX_MODULE_NUMBER = 1 << 24
};

static uint32_t number_in(const struct message *message)
{
	uint32_t number;

	message_fields(message, &number, sizeof number);
	return number;
}

static void replace_text(const char **text, const char *value)
{
	free((char *)*text);
	*text = xstrdup(value);
}

static void take_description(struct recorder *recorder, struct process *process,
                             const struct message *message)
{
	if (message->kind == MESSAGE_BEGIN) {
		message_fields(message, &process->begin, sizeof process->begin);
		address_map_init(&process->blocks, process->begin.uses_glibc_malloc);
		process->begin_stamp = message->stamp;
		process->phase = PHASE_DESCRIBING;
		tree_watch(recorder, process);
	} else if (message->kind == MESSAGE_EXECUTABLE) {
		replace_text(&process->info.executable, message->body);
	} else if (message->kind == MESSAGE_DIRECTORY) {
		replace_text(&process->info.directory, message->body);
	} else if (message->kind == MESSAGE_ARGUMENT) {
		array_push(&process->info.command, xstrdup(message->body));
	} else if (message->kind == MESSAGE_SECRET) {
		trace_writer_add_secret(recorder->writer, message->body);
	} else if (message->kind == MESSAGE_STARTED && recorder->attachment) {
		attachment_start_process(recorder, process);
	} else if (message->kind == MESSAGE_STARTED) {
		tree_start(recorder, process);
	}
}

static void take_thread(struct process *process, struct ring_reader *source, uint32_t tid)
{
	/* A signal handler's entries come in another ring of the same thread. */
	source->tid = source->thread = 0;
	for (size_t i = 0; i < process->sources.count; i++)
		if (process->sources.items[i].tid == tid)
			source->thread = process->sources.items[i].thread;
	source->tid = tid;
	if (!source->thread)
		source->thread = ++process->thread_count;
}

static void take_module(struct recorder *recorder, struct process *process,
                        const struct message *message)
{
	struct module_message fields;
	const char *path = message_fields(message, &fields, sizeof fields);
	struct module *module = modules_acquire(recorder->module_table, path, &fields);
	size_t at = 0;

	module->is_allocator |= fields.is_allocator;
	while (at < process->loaded.count && process->loaded.items[at] != module)
		at++;
	if (at < process->loaded.count) {
		modules_release(recorder->module_table, module);
	} else {
		array_push(&process->loaded, module);
		if (module->id) {
			trace_stream_module(process->stream, module->id);
			arguments_notice_code(recorder, process, module->path);
		}
	}
	if (!fields.number || fields.number > MAX_MODULE_NUMBER)
		return;
	while (process->modules.count <= fields.number)
		array_push(&process->modules, NULL);
	process->modules.items[fields.number] = module;
}

static void take_source_line(struct recorder *recorder, struct process *process,
                             const struct message *message)
{
	struct place_message place;
	const char *file = message_fields(message, &place, sizeof place);

	if (process->loaded.count)
		numbering_set(&process->frames, place.frame,
		              modules_add_source_line(recorder->module_table,
		                                      process->loaded.items[0], file, place.line));
}

static void take_error(struct recorder *recorder, struct process *process,
                       struct ring_reader *source, const struct message *message)
{
	struct heap_error error;

	message_fields(message, &error, sizeof error);
	error.stack = numbering_get(&process->stacks, error.stack);
	error.free_stack = numbering_get(&process->stacks, error.free_stack);
	error.detected_stack = numbering_get(&process->stacks, error.detected_stack);
	if (error.kind < ERROR_KIND_COUNT && error.region < REGION_COUNT &&
	    error.allocated_by < CALL_COUNT && error.released_by < CALL_COUNT)
		errors_take(recorder, process, source, &error);
}

static void take_failure(struct recorder *recorder, struct process *process,
                         struct ring_reader *source, const struct message *message)
{
	struct failed_message failed;

	message_fields(message, &failed, sizeof failed);
	recorder_note(
		recorder, process, source,
		&(struct trace_note){
			NOTE_FAILED, .failed = { failed.size, failed.request,
	                                         numbering_get(&process->stacks, failed.stack) } });
}

static void take_footprint(struct recorder *recorder, struct process *process,
                           struct ring_reader *source, const struct message *message)
{
	union {
		struct mapping_message mapping;
		struct resident_message last_sample;
		uint64_t next_page;
	} fields;

	message_fields(message, &fields, sizeof fields);
	if (message->kind == MESSAGE_RESIDENT)
		resident_take_last(recorder, process, &fields.last_sample);
	else if (message->kind == MESSAGE_MAPPING && takes_events(process))
		mappings_take(recorder, process, source, &fields.mapping);
	else if (message->kind == MESSAGE_HEAP_GROWS && !process->begin.pid_is_foreign &&
	         !process->is_dead)
		prefaulter_add(&recorder->prefaulter, process->info.pid, fields.next_page);
}

/* An allocator keeps what it allocates for itself in its globals, which the scan passes over. */
static bool is_root(const struct recorder *recorder, const struct process *process,
                    const struct mapped_block *block)
{
	const struct module *caller =
		process->begin.uses_glibc_malloc
			? NULL
			: modules_innermost(recorder->module_table, block->stack);

	return block->is_root || (caller && caller->is_allocator);
}

static void list_blocks(const struct recorder *recorder, struct process *process, struct ring *ring,
                        bool from_start)
{
	struct live_block *first = (struct live_block *)ring->reply;
	const struct mapped_block *block;
	uint64_t start;
	size_t count = 0;

	if (from_start)
		process->listed = 0;
	while (count < RING_REPLY_BYTES / sizeof *first &&
	       (block = address_map_next(&process->blocks, &process->listed, &start)))
		first[count++] = (struct live_block){
			start, address_map_size(&process->blocks, block, start),
			(uint64_t)block->request |
				(is_root(recorder, process, block) ? LOG_IS_ROOT : 0)
		};
	ring->reply_size = count * sizeof *first;
}

static ssize_t read_task_file(const struct process *process, const struct read_message *request,
                              const char *name, void *buffer)
{
	char *path = xasprintf("/proc/%u/task/%u/%s", process->info.pid, request->tid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = MIN(request->size, (size_t)RING_REPLY_BYTES);
	ssize_t count = -1;

	free(path);
	if (fd < 0)
		return -1;
	if (lseek(fd, (off_t)request->offset, SEEK_SET) >= 0)
		count = strcmp(name, "..") == 0 || strcmp(name, "fdinfo") == 0
		                ? syscall(SYS_getdents64, fd, buffer, size)
		                : read(fd, buffer, size);
	close(fd);
	return count;
}

/* The process may have fewer rights than we, so it gets only what a scan needs. */
static bool is_for_scan(const char *name)
{
	static const char *const allowed[] = { "..",      "../../timers", "fdinfo", "maps",
		                               "pagemap", "status",       "syscall" };

	for (size_t i = 0; i < COUNT_OF(allowed); i++)
		if (strcmp(name, allowed[i]) == 0)
			return true;
	if (!starts_with(name, "fdinfo/"))
		return false;
	name += strlen("fdinfo/");
	return !name[strspn(name, "0123456789")];
}

static void read_proc(const struct process *process, struct ring *ring,
                      const struct message *message)
{
	struct read_message request;
	const char *name = message_fields(message, &request, sizeof request);

	ring->reply_size = UINT64_MAX;
	if (!process->begin.pid_is_foreign && is_for_scan(name))
		ring->reply_size = (uint64_t)read_task_file(process, &request, name, ring->reply);
}

static void take_end(struct recorder *recorder, struct process *process,
                     const struct message *message)
{
	struct end_message end;

	message_fields(message, &end, sizeof end);
	process->info.ending = end.by_signal ? ENDING_SIGNAL : ENDING_EXIT;
	process->info.status = end.status;
	process->info.page_guarded = end.page_guarded;
	process->info.end_us = recorder->time_us;
	process->phase = PHASE_ENDED;
}

static void take_scan_edge(struct recorder *recorder, struct process *process,
                           const struct ring_reader *source, const struct message *message)
{
	struct trace_note note = { message->kind == MESSAGE_SCAN_BEGIN ? NOTE_SCAN_BEGIN
		                                                       : NOTE_SCAN_END,
		                   .scan.snapshot = number_in(message) };

	if (takes_events(process))
		recorder_note(recorder, process, source, &note);
}

/* These come again with each snapshot. */
static void take_coverage(struct process *process, const struct message *message)
{
	if (message->kind == MESSAGE_UNCHECKED) {
		if (!(*text_map_slot(&process->unchecked, message->body))++)
			trace_stream_unchecked(process->stream, message->body);
	} else if (process->info.accesses != ACCESSES_CHECKED) {
		process->info.accesses = ACCESSES_CHECKED;
		trace_stream_accesses(process->stream, ACCESSES_CHECKED);
	}
}

static void take_death(struct process *process, const struct message *message)
{
	struct reaped_message reaped;

	message_fields(message, &reaped, sizeof reaped);
	if (message->kind == MESSAGE_OWN_SIGNAL)
		process->info.own_signal = number_in(message);
	else
		trace_stream_reaped(process->stream,
		                    (struct trace_reaped){ reaped.pid, reaped.signal });
}

static void take_fork(struct recorder *recorder, const struct process *process,
                      const struct message *message)
{
	if (message->kind == MESSAGE_FORK)
		tree_expect_fork(recorder, process, number_in(message));
	else
		tree_process(recorder, number_in(message))->is_finishing = true;
}

static void take_launch(struct recorder *recorder, struct process *process,
                        const struct message *message)
{
	struct launch_message launch;
	const char *path = message_fields(message, &launch, sizeof launch);

	if (message->kind == MESSAGE_LAUNCH)
		tree_expect_launch(recorder, trace_stream_process(process->stream), &launch, path,
		                   !process->begin.pid_is_foreign);
	else
		tree_cancel_launch(recorder, launch.pid);
}

static void take_test(struct process *process, const struct message *message)
{
	uint32_t framework;
	const char *name = message_fields(message, &framework, sizeof framework);

	if (!*name && !process->test)
		return;
	free(process->test);
	process->test = *name ? xstrndup(name, MAX_TEST_NAME) : NULL;
	process->framework = (enum test_framework)framework;
	trace_stream_test(process->stream, process->framework, process->test);
}

static void reply(struct recorder *recorder, struct process *process,
                  const struct ring_reader *source, const struct message *message)
{
	if (message->kind == MESSAGE_LIST_BLOCKS)
		list_blocks(recorder, process, source->ring, !number_in(message));
	else
		read_proc(process, source->ring, message);
}

void messages_take(struct recorder *recorder, struct process *process, struct ring_reader *source,
                   const struct message *message)
{
	if (process->phase < PHASE_RUNNING) {
		take_description(recorder, process, message);
		return;
	}
	switch (message->kind) {
	case MESSAGE_THREAD:
		take_thread(process, source, number_in(message));
		break;
	case MESSAGE_MODULE:
		take_module(recorder, process, message);
		break;
	case MESSAGE_LOADING:
		modules_open_early(recorder->module_table, message->body,
		                   process->begin.pid_is_foreign ? 0 : process->info.pid);
		break;
	case MESSAGE_PLACE:
		take_source_line(recorder, process, message);
		break;
	case MESSAGE_ERROR:
		take_error(recorder, process, source, message);
		break;
	case MESSAGE_FAILED:
		take_failure(recorder, process, source, message);
		break;
	case MESSAGE_MAPPING:
	case MESSAGE_RESIDENT:
	case MESSAGE_HEAP_GROWS:
		take_footprint(recorder, process, source, message);
		break;
	case MESSAGE_GAP:
		trace_stream_gap(process->stream, message->body);
		break;
	case MESSAGE_ACCESSES_CHECKED:
	case MESSAGE_UNCHECKED:
		take_coverage(process, message);
		break;
	case MESSAGE_SUPPRESSIONS:
		trace_stream_suppressions(process->stream, message->body);
		break;
	case MESSAGE_FORK:
	case MESSAGE_FORK_FAILED:
		take_fork(recorder, process, message);
		break;
	case MESSAGE_LAUNCH:
	case MESSAGE_LAUNCH_FAILED:
		take_launch(recorder, process, message);
		break;
	case MESSAGE_OWN_SIGNAL:
	case MESSAGE_REAPED:
		take_death(process, message);
		break;
	case MESSAGE_TEST:
		take_test(process, message);
		break;
	case MESSAGE_LIST_BLOCKS:
	case MESSAGE_READ_PROC:
		reply(recorder, process, source, message);
		break;
	case MESSAGE_SCAN_BEGIN:
	case MESSAGE_SCAN_END:
		take_scan_edge(recorder, process, source, message);
		break;
	case MESSAGE_GRAPH_BEGIN:
	case MESSAGE_GRAPH_WORDS:
	case MESSAGE_GRAPH_REGION:
	case MESSAGE_GRAPH_END:
		holder_scans_take(recorder, process, message);
		break;
	case MESSAGE_SNAPSHOT_BEGIN:
	case MESSAGE_SNAPSHOT_END:
		snapshots_take_message(recorder, process, message->kind, number_in(message),
		                       message->body + MIN(sizeof(uint32_t), message->size));
		break;
	case MESSAGE_END:
		take_end(recorder, process, message);
		break;
	default:
		process->lost_events = true;
	}
}
