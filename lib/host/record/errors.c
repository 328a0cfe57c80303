#include "host/record/errors.h"

#include "host/stacks/frame_text.h"
#include "host/stacks/site.h"
#include "host/util/hash.h"
#include "shared/base/describe.h"

#include <inttypes.h>

static char *append_frame(char *line, const char *label, const struct stack *stack)
{
	if (!stack)
		return line;
	char *description = frame_description(stack->frame);

	line = reconcat(line, line, label, description, NULL);
	free(description);
	return line;
}

/* As in a report, all the bad accesses of one function to the blocks of one stack are one. */
static bool was_printed(struct recorder *recorder, const struct heap_error *error,
                        const struct stack *culprit)
{
	if (error->moment != MOMENT_ACCESS || !culprit || !culprit->frame->function)
		return false;
	uint64_t key = hash_text(hash_number(error->kind, error->stack), culprit->frame->function);

	return (*id_map_slot(&recorder->culprits_printed, key))++;
}

static void print_error(struct recorder *recorder, const struct process *process,
                        const struct heap_error *error)
{
	char text[ERROR_TEXT_SIZE];
	const char *program = process->info.executable ? lbasename(process->info.executable) : "";

	describe_error(error, text);
	char *line = xasprintf("%s[%" PRIu32 "]: %s: %s", program, process->info.pid,
	                       error_kind_name(error->kind), text);
	struct module_table *table = recorder->module_table;
	struct stack_pool pool = { 0 };
	const struct stack *detected =
		stack_own_part(modules_resolve(table, error->detected_stack, &pool));

	line = append_frame(line, "; allocated in ",
	                    stack_past_wrappers(modules_resolve(table, error->stack, &pool)));
	line = append_frame(line, "; freed in ",
	                    stack_own_part(modules_resolve(table, error->free_stack, &pool)));
	line = append_frame(line, error->moment == MOMENT_ACCESS ? "; done in " : "; noticed in ",
	                    detected);
	if (!was_printed(recorder, error, detected))
		recorder->options->print_line(line);
	pool_free(&pool);
	free(line);
}

/*
 * A library's private operators new and delete call malloc and free, so a correct pair looks
 * mismatched. The runtime drops such errors, unless it could not read the library's symbols.
 */
static bool is_false_mismatch(struct recorder *recorder, const struct heap_error *error)
{
	if (error->kind != ERROR_MISMATCHED_FREE)
		return false;
	if (call_family(error->allocated_by) == FAMILY_MALLOC)
		return modules_stack_begins_in(recorder->module_table, error->stack,
		                               "operator new");
	return call_family(error->released_by) == FAMILY_MALLOC &&
	       modules_stack_begins_in(recorder->module_table, error->detected_stack,
	                               "operator delete");
}

void errors_take(struct recorder *recorder, struct process *process,
                 const struct ring_reader *source, const struct heap_error *error)
{
	enum {
		UNSEEN,
		REAL,
		FALSE_ALARM
	};
	uint64_t sites = (uint64_t)error->stack << 32 | error->detected_stack;
	uint64_t *judged =
		id_map_slot(&recorder->errors_seen, sites * ERROR_KIND_COUNT + error->kind + 1);

	if (*judged == UNSEEN) {
		*judged = is_false_mismatch(recorder, error) ? FALSE_ALARM : REAL;
		/*
		 * A crash is not printed: it is plain to see, and the output should stay as without
		 * heaptrace.
		 */
		if (*judged == REAL && error->kind != ERROR_CRASH && recorder->options->print_line)
			print_error(recorder, process, error);
	}
	if (source)
		source->ring->reply_size = *judged == FALSE_ALARM;
	process->crashed |= error->kind == ERROR_CRASH;
	if (*judged == REAL)
		recorder_note(recorder, process, source,
		              &(struct trace_note){ NOTE_ERROR, .error = *error });
}
