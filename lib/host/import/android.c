/* Android's memory_replay traces: "THREAD: CALL POINTER ARGUMENT... [START_NS END_NS]". */
#include "host/import/format.h"

struct android {
	struct id_map threads; /* by the log's number + 1 */
	uint32_t thread_count;
	uint64_t first_ns;
};

struct record {
	uint64_t thread, old_address, start_ns;
	struct import_call call;
	bool ends_thread;
};

static void take_call(struct fields *fields, struct record *record)
{
	static const uint8_t calls[] = { CALL_FREE, CALL_MALLOC, CALL_CALLOC, CALL_REALLOC,
		                         CALL_MEMALIGN };
	struct import_call *call = &record->call;
	uint64_t count = 1;
	size_t i = 0;

	while (i < COUNT_OF(calls) && !take_word(fields, call_name(calls[i])))
		i++;
	record->ends_thread = i == COUNT_OF(calls);
	fields->failed |= record->ends_thread && !take_word(fields, "thread_done");
	call->call = record->ends_thread ? CALL_FREE : calls[i];
	call->address = take_number(fields, 16);
	if (call->call == CALL_CALLOC)
		count = take_number(fields, 10);
	else if (call->call == CALL_REALLOC)
		record->old_address = take_number(fields, 16);
	else if (call->call == CALL_MEMALIGN &&
	         !import_set_alignment(call, take_number(fields, 10)))
		fields->failed |= call->address != 0;
	if (call->call != CALL_FREE &&
	    __builtin_mul_overflow(count, take_number(fields, 10), &call->size))
		call->size = UINT64_MAX;
}

static bool take_thread(struct fields *fields, uint64_t *thread)
{
	*thread = take_digits(fields, 10);
	if (fields->failed || *fields->at != ':' || *thread > UINT32_MAX)
		return false;
	fields->at = skip_blanks(fields->at + 1);
	return true;
}

/* Later versions of the format add fields at the end. */
static bool split(struct fields fields, struct record *record)
{
	*record = (struct record){ 0 };
	if (!take_thread(&fields, &record->thread))
		return false;
	take_call(&fields, record);
	if (*fields.at)
		record->start_ns = take_number(&fields, 10);
	return !fields.failed;
}

static void set_context(struct android *android, struct import_process *process,
                        const struct record *record)
{
	uint64_t *thread = id_map_slot(&android->threads, record->thread + 1);

	if (!*thread)
		*thread = ++android->thread_count;
	process->thread = (uint32_t)*thread;
	if (!android->first_ns)
		android->first_ns = record->start_ns;
	if (record->start_ns > android->first_ns)
		process->time_us = (record->start_ns - android->first_ns) / 1000;
}

static bool apply(struct importer *importer, const struct record *record)
{
	const struct import_call *call = &record->call;
	struct import_call old = { .address = record->old_address, .call = CALL_REALLOC };

	if (call->call == CALL_FREE) {
		if (call->address)
			import_release(&importer->process, call);
	} else if (!call->address && old.address && !call->size) {
		import_release(&importer->process, &old);
	} else if (!call->address) {
		import_failed(&importer->process, call);
	} else if (!importer_check_size(importer, call->size)) {
		return false;
	} else if (old.address) {
		import_resize(&importer->process, &old, call);
	} else {
		import_allocate(&importer->process, call);
	}
	return true;
}

static bool parse(struct importer *importer, void *state, char *line)
{
	struct android *android = state;
	struct record record;
	uint64_t ended;

	if (!split((struct fields){ line, false }, &record))
		return importer_expected(importer, "a memory_replay record, such as '202: malloc "
		                                   "0xb4827400 1024' or '202: free 0xb4827400'");
	if (record.ends_thread) {
		id_map_take(&android->threads, record.thread + 1, &ended);
		return true;
	}
	set_context(android, &importer->process, &record);
	return apply(importer, &record);
}

static bool recognises(char *line)
{
	uint64_t thread;

	return take_thread(&(struct fields){ line, false }, &thread);
}

static bool is_whole(struct importer *importer, void *state, char *line)
{
	struct record record;

	(void)state;
	return split((struct fields){ line, false }, &record) && record.call.call == CALL_FREE &&
	       (record.ends_thread || import_is_live(&importer->process, record.call.address));
}

static void finish(struct importer *importer, void *state)
{
	(void)importer;
	id_map_free(&((struct android *)state)->threads);
}

const struct import_format android_format = { "android",  sizeof(struct android),
	                                      recognises, parse,
	                                      is_whole,   finish };
