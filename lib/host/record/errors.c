#include "host/record/errors.h"

#include "shared/base/describe.h"

#include <inttypes.h>

static char *append_place(struct recorder *recorder, char *line, const char *label, uint32_t stack)
{
	char *place = modules_describe(recorder->module_table, stack);

	if (place)
		line = reconcat(line, line, label, place, NULL);
	free(place);
	return line;
}

static void print_line(struct recorder *recorder, const struct process *process,
                       const struct heap_error *error)
{
	char text[ERROR_TEXT_SIZE];
	const char *program = process->info.executable ? lbasename(process->info.executable) : "";

	describe_error(error, text);
	char *line = xasprintf("%s[%" PRIu32 "]: %s: %s", program, process->info.pid,
	                       error_kind_name(error->kind), text);

	line = append_place(recorder, line, "; allocated in ", error->stack);
	line = append_place(recorder, line, "; freed in ", error->free_stack);
	line = append_place(recorder, line,
	                    error->moment == MOMENT_ACCESS ? "; done in " : "; noticed in ",
	                    error->detected_stack);
	recorder->options->print_line(line);
	free(line);
}

/* A library with its own hidden operators pairs malloc and free correctly behind them. */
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
		/* A crash speaks for itself, and the program's output stays as it would be. */
		if (*judged == REAL && error->kind != ERROR_CRASH && recorder->options->print_line)
			print_line(recorder, process, error);
	}
	process->crashed |= error->kind == ERROR_CRASH;
	if (*judged == REAL)
		recorder_note(recorder, process, source,
		              &(struct trace_note){ NOTE_ERROR, .error = *error });
}
