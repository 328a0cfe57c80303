#include "host/sweep/observation.h"

#include "host/analysis/gate/gated_processes.h"
#include "host/stacks/trace_stacks.h"
#include "shared/session/stack_key.h"

#include <sys/param.h>
#include <unistd.h>

struct reading {
	struct observation *seen;
	struct trace_stacks stacks;
	bool *is_target; /* by stack; NULL unless the run is the clean one */
	struct id_map keys;
	uint32_t failed_process;
};

static const struct frame *frame_in_main(const struct stack *stack)
{
	while (stack && !(stack->frame->function && strcmp(stack->frame->function, "main") == 0))
		stack = stack->caller;
	return stack ? stack->frame : NULL;
}

bool share_call_from_main(const struct stack *one, const struct stack *other)
{
	return frame_in_main(one) == frame_in_main(other);
}

static struct target target_at(struct reading *reading, uint32_t stack, uint64_t request)
{
	const struct trace_catalog *catalog = reading->stacks.catalog;
	struct target target = { 0, request, trace_stacks_get(&reading->stacks, stack) };

	for (; stack; stack = catalog->stacks.items[stack].caller) {
		const struct trace_frame *frame =
			&catalog->frames.items[catalog->stacks.items[stack].frame];

		if (frame->module)
			target.key = stack_key_add(target.key, frame->address);
	}
	return target;
}

static void take_allocation(struct reading *reading, const struct trace_event *event)
{
	const struct trace_block *block = &event->block;

	if (!reading->is_target || reading->is_target[block->stack] || event->call == CALL_POOL)
		return;
	reading->is_target[block->stack] = true;
	struct target target = target_at(reading, block->stack, block->request);

	if (target.key && !(*id_map_slot(&reading->keys, target.key))++)
		array_push(&reading->seen->targets, target);
}

static void take_free_after_failure(struct reading *reading, const struct trace_block *block)
{
	struct observation *seen = reading->seen;

	if (!seen->cleaned_up && block->request < seen->failed.request) {
		const struct stack *stack = trace_stacks_get(&reading->stacks, block->stack);

		seen->cleaned_up = frame_in_main(stack) && stack->frame->is_own &&
		                   !share_call_from_main(stack, seen->failed.stack);
	}
}

static void take_failure(struct reading *reading, uint32_t id, const struct trace_note *note)
{
	const struct trace_process *process = &reading->stacks.catalog->processes.items[id];

	if (note->kind != NOTE_FAILED || !note->failed.request || reading->failed_process)
		return;
	reading->failed_process = id;
	reading->seen->failed = target_at(reading, note->failed.stack, note->failed.request);
	reading->seen->exited_with_error = process->ending == ENDING_EXIT && process->status;
}

static void read_process(struct reading *reading, struct trace *trace, uint32_t id)
{
	struct trace_cursor *cursor = trace_cursor_open(trace, id);
	struct trace_batch batch;

	while (trace_cursor_next(cursor, &batch)) {
		for (const struct trace_event *event = batch.events;
		     event < batch.events + batch.count; event++) {
			reading->seen->has_one_thread &= event->thread <= 1;
			if (event->kind == EVENT_ALLOC)
				take_allocation(reading, event);
			else if (event->kind == EVENT_NOTE)
				take_failure(reading, id, batch.note);
			else if (reading->failed_process == id)
				take_free_after_failure(reading, &event->block);
		}
	}
	trace_cursor_close(cursor);
}

static void read_events(struct observation *seen, struct trace *trace, bool is_clean,
                        const struct analysis_options *options)
{
	const struct trace_catalog *catalog = trace_catalog(trace);
	bool *gated = gated_processes(catalog, options);
	struct reading reading = { .seen = seen };

	if (is_clean)
		reading.is_target = xcalloc(catalog->stacks.count, sizeof *reading.is_target);
	trace_stacks_init(&reading.stacks, catalog, &seen->result.pool);
	seen->has_one_thread = catalog->processes.count == 2;
	for (uint32_t id = 1; id < catalog->processes.count; id++)
		if (gated[id])
			read_process(&reading, trace, id);
	trace_stacks_free(&reading.stacks);
	id_map_free(&reading.keys);
	free(reading.is_target);
	free(gated);
}

static void note_abort(void *context, uint32_t process, const struct heap_error *error,
                       struct finding *finding)
{
	struct observation *seen = context;

	(void)process;
	if (finding && error->kind == ERROR_CRASH &&
	    (error->signal == SIGABRT || error->signal == SIGTRAP))
		array_push(&seen->aborts, finding);
}

static void read_output(struct observation *seen, int output)
{
	off_t end = lseek(output, 0, SEEK_END);
	size_t size = (size_t)MAX(end, 0);

	seen->output = xmalloc(size);
	ssize_t taken = pread(output, seen->output, size, 0);

	seen->output_size = (size_t)MAX(taken, 0);
}

bool observe(struct observation *seen, const struct run *run, bool is_clean,
             struct analysis_options options, struct failure *failure)
{
	*seen = (struct observation){ 0 };
	if (*run->failure->message)
		return failure_set(failure, "%s", run->failure->message);
	struct trace *trace = trace_open(run->trace, failure);

	if (!trace)
		return false;
	options.on_progress = NULL;
	options.on_error = note_abort;
	options.context = seen;
	analyse_trace(&seen->result, trace, &options);
	read_events(seen, trace, is_clean, &options);
	read_output(seen, run->output);
	trace_close(trace);
	return true;
}

void observation_free(struct observation *seen)
{
	result_free(&seen->result);
	array_free(&seen->targets);
	array_free(&seen->aborts);
	free(seen->output);
}
