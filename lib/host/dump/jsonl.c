/*
 * JSON Lines that hold all of the trace; see heaptrace-jsonl(5). Each text goes through json-c.
 * Only the numbers and fixed words that every row has are written directly.
 */
#include "host/dump/dumper.h"

#include "host/dump/dump.h"
#include "host/stacks/frame_json.h"
#include "host/trace/names.h"

#include <sys/param.h>

static const char *compact(struct json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* Takes over the object, and gives its members as they continue another one. */
static char *members_of(struct json_object *object)
{
	char *text = xstrdup(compact(object));

	text[0] = ',';
	text[json_object_object_length(object) ? strlen(text) - 1 : 0] = '\0';
	json_object_put(object);
	return text;
}

static void put_members(struct dumper *dumper, struct json_object *object)
{
	char *members = members_of(object);

	put_text(dumper, members);
	free(members);
}

static char *format_location(const struct frame *frame)
{
	struct json_object *object = json_object_new_object();

	json_put_location(object, frame);
	return members_of(object);
}

static void add_module(struct json_object *object, const struct trace_module *module)
{
	json_put_text_if_set(object, "module", module->path);
	json_put_text_if_set(object, "build_id", module->build_id);
}

static struct json_object *json_of_location(const struct trace_catalog *catalog,
                                            const struct trace_location *location)
{
	const struct trace_source *source = &catalog->sources.items[location->source];
	struct json_object *object = json_object_new_object();

	json_put_text_if_set(object, "function", location->function);
	json_put_text_if_set(object, "symbol", location->symbol);
	json_put_text_if_set(object, "file", source->name);
	json_put_number_if_set(object, "line", location->line);
	json_put_number_if_set(object, "line_hash", location->line_hash);
	json_put_number_if_set(object, "statement_hash", location->statement_hash);
	if (location->is_clone)
		json_put_flag(object, "cloned", true);
	json_put_text_if_set(object, "path", source->path);
	json_put_number_if_set(object, "file_size", source->size);
	json_put_number_if_set(object, "file_crc32", source->crc32);
	return object;
}

static void add_frame(struct dumper *dumper, struct json_object *object, uint32_t id)
{
	const struct trace_catalog *catalog = dumper->catalog;
	const struct trace_frame *frame = &catalog->frames.items[id];
	uint32_t *number = &dumper->frame_numbers.numbers[id];
	bool is_new = !*number;

	if (is_new)
		*number = ++dumper->frame_numbers.count;
	json_put_number_if_set(object, "frame", *number);
	if (!is_new)
		return;
	struct json_object *locations = json_object_new_array_ext((int)frame->location_count + 1);

	add_module(object, &catalog->modules.items[frame->module]);
	json_put(object, "address", json_of_address(frame->address));
	for (uint32_t i = 0; i < frame->location_count; i++)
		json_object_array_add(
			locations,
			json_of_location(catalog,
		                         &catalog->locations.items[frame->first_location + i]));
	json_put(object, "locations", locations);
}

/* Numbers the stack, and defines what is new of it in `definitions`, outermost first. */
static uint32_t define_stack(struct dumper *dumper, uint32_t id, struct json_object *definitions)
{
	const struct trace_stack *stack = &dumper->catalog->stacks.items[id];
	uint32_t *number = &dumper->stack_numbers.numbers[id];

	if (!id || *number)
		return *number;
	uint32_t caller = define_stack(dumper, stack->caller, definitions);
	struct json_object *object = json_object_new_object();

	*number = ++dumper->stack_numbers.count;
	json_put_number_if_set(object, "stack", *number);
	json_put_number_if_set(object, "caller", caller);
	add_frame(dumper, object, stack->frame);
	json_object_array_add(definitions, object);
	return *number;
}

static void add_error(struct dumper *dumper, struct json_object *object,
                      const struct heap_error *error, struct json_object *definitions)
{
	size_t kept = MIN(error->length, process_error_bytes(dumper->process));
	char bytes[2 * ERROR_BYTES_KEPT + 1];
	char description[ERROR_TEXT_SIZE];

	for (size_t i = 0; i < kept; i++)
		snprintf(bytes + 2 * i, 3, "%02x", error->bytes[i]);
	describe_error(error, description);
	json_put_text_if_set(object, "kind", error_kind_name(error->kind));
	json_put_text_if_set(object, "description", description);
	json_put(object, "offset", json_object_new_int64(error->offset));
	json_put_number_if_set(object, "length", error->length);
	json_put_text_if_set(object, "bytes", kept ? bytes : NULL);
	json_put_text_if_set(object, "moment", moment_name(error->moment));
	json_put_text_if_set(object, "region", region_names[error->region]);
	json_put_text_if_set(object, "allocated_by", call_name(error->allocated_by));
	json_put_text_if_set(object, "released_by", call_name(error->released_by));
	json_put_flag(object, "is_read", error->is_read);
	json_put_number_if_set(object, "signal", error->signal);
	json_put_number_if_set(object, "free_stack",
	                       define_stack(dumper, error->free_stack, definitions));
	json_put_number_if_set(object, "detected_stack",
	                       define_stack(dumper, error->detected_stack, definitions));
}

static void add_resident(struct json_object *object, const struct resident_sample *sample)
{
	json_put_number_if_set(object, "peak_size", sample->peak_bytes);
	for (size_t i = 0; i < RESIDENT_PARTS; i++)
		json_put_number_if_set(object, resident_part_names[i], sample->parts[i]);
	if (sample->has_older_blocks)
		json_put_flag(object, "has_older_blocks", true);
}

/* Puts what only some rows have, and returns the stack's number. */
static COLD uint32_t put_rare_members(struct dumper *dumper, const struct row *row, uint32_t stack)
{
	struct json_object *object = json_object_new_object();
	struct json_object *definitions = json_object_new_array();
	const struct trace_note *note = row->note;
	uint32_t number = define_stack(dumper, stack, definitions);

	if (note && note->kind == NOTE_ERROR)
		add_error(dumper, object, &note->error, definitions);
	else if (note && (note->kind == NOTE_SCAN_BEGIN || note->kind == NOTE_SCAN_END))
		json_put_number_if_set(object, "snapshot", note->scan.snapshot);
	else if (note && note->kind == NOTE_RESIDENT)
		add_resident(object, &note->resident);
	if (json_object_array_length(definitions))
		json_put(object, "new_stacks", json_object_get(definitions));
	json_object_put(definitions);
	put_members(dumper, object);
	return number;
}

static ALWAYS_INLINE void put_number(struct dumper *dumper, const char *key, uint64_t value,
                                     bool is_known)
{
	put_text(dumper, key);
	if (is_known)
		put_decimal(dumper, value, 0);
	else
		put_text(dumper, "null");
}

static void put_start(struct dumper *dumper, const char *event)
{
	put_text(dumper, "{\"event\":\"");
	put_text(dumper, event);
	put_number(dumper, "\",\"process\":", dumper->process_id, true);
	put_number(dumper, ",\"pid\":", dumper->process->pid, true);
}

static void put_particulars(struct dumper *dumper, const struct row *row)
{
	const struct trace_note *note = row->note;

	if (row->call) {
		put_text(dumper, ",\"call\":\"");
		put_text(dumper, row->call);
		put_text(dumper, "\"");
	}
	if (row->event->resized)
		put_text(dumper, ",\"resized\":true");
	if (row->event->alignment_log2)
		put_number(dumper, ",\"alignment\":", (uint64_t)1 << row->event->alignment_log2,
		           true);
	if (note && note->kind == NOTE_LOST)
		put_text(dumper,
		         note->lost.indirect ? ",\"indirect\":true" : ",\"indirect\":false");
	if (note && note->kind == NOTE_LINK)
		put_number(dumper, ",\"to\":", note->link.to, true);
	if (note && note->kind == NOTE_MREMAP) {
		put_number(dumper, ",\"old_size\":", note->mapping.old_size, true);
		put_text(dumper, ",\"old_address\":\"");
		put_address(dumper, note->mapping.old_address, 0);
		put_text(dumper, "\"");
	}
}

static void put_row(struct dumper *dumper, const struct row *row)
{
	const struct trace_note *note = row->note;
	uint32_t stack = note && note->kind == NOTE_ERROR ? note->error.stack : row->stack;
	uint32_t number = dumper->stack_numbers.numbers[stack];

	put_start(dumper, row->name);
	put_number(dumper, ",\"thread\":", row->event->thread, true);
	put_number(dumper, ",\"time_us\":", row->event->time_us, true);
	put_number(dumper, ",\"request\":", row->request, row->request);
	put_number(dumper, ",\"size\":", row->size, row->has_size);
	if (row->address) {
		put_text(dumper, ",\"address\":\"");
		put_address(dumper, row->address, 0);
		put_text(dumper, "\"");
	} else {
		put_text(dumper, ",\"address\":null");
	}
	put_particulars(dumper, row);
	put_text(dumper, dumper_location(dumper, row->stack));
	if (unlikely((stack && !number) ||
	             (note && note->kind != NOTE_LOST && note->kind != NOTE_LINK)))
		number = put_rare_members(dumper, row, stack);
	put_number(dumper, ",\"stack\":", number, number);
	put_text(dumper, "}\n");
}

static void put_line(struct dumper *dumper, const char *event, uint64_t time_us,
                     struct json_object *object)
{
	put_start(dumper, event);
	put_number(dumper, ",\"time_us\":", time_us, true);
	put_members(dumper, object);
	put_text(dumper, "}\n");
}

static void begin_process(struct dumper *dumper)
{
	const struct trace_process *process = dumper->process;
	struct json_object *object = json_object_new_object();
	struct json_object *modules = json_object_new_array();

	for (size_t i = 0; i < process->modules.count; i++) {
		struct json_object *module = json_object_new_object();

		add_module(module, &dumper->catalog->modules.items[process->modules.items[i]]);
		json_object_array_add(modules, module);
	}
	json_put(object, "command", json_of_texts(process->command.items, process->command.count));
	json_put_text_if_set(object, "mode", mode_name(process->mode));
	json_put_number_if_set(object, "parent", process->parent);
	json_put_flag(object, "forked", process->forked);
	json_put_text_if_set(object, "executable", process->executable);
	json_put_text_if_set(object, "directory", process->directory);
	json_put_text_if_set(object, "label", process->label);
	json_put_text(object, "accesses", access_check_name(process->accesses));
	json_put(object, "unchecked",
	         json_of_texts(process->unchecked.items, process->unchecked.count));
	json_put_flag(object, "keeps_secrets", process->keeps_secrets);
	json_put(object, "modules", modules);
	json_put(object, "suppressions",
	         json_of_texts(process->suppressions.items, process->suppressions.count));
	put_line(dumper, "process", process->start_us, object);
}

static struct json_object *json_of_tests(const struct trace_process *process)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < process->tests.count; i++) {
		const struct trace_test *test = &process->tests.items[i];
		struct json_object *object = json_object_new_object();

		json_put_text(object, "name", test->name);
		json_put_number(object, "framework", test->framework);
		json_put_number(object, "events", test->events);
		json_put_number(object, "errors", test->errors);
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *json_of_reaped(const struct trace_process *process)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < process->reaped.count; i++) {
		struct json_object *object = json_object_new_object();

		json_put_number(object, "pid", process->reaped.items[i].pid);
		json_put_number(object, "signal", process->reaped.items[i].signal);
		json_object_array_add(array, object);
	}
	return array;
}

static void end_process(struct dumper *dumper)
{
	const struct trace_process *process = dumper->process;
	struct json_object *object = json_object_new_object();
	struct json_object *gaps = json_of_texts(process->gaps.items, process->gaps.count);

	if (trace_missing_events(dumper->trace))
		json_object_array_add(gaps, json_of_text(trace_missing_events(dumper->trace)));
	json_put_text_if_set(object, "ending", ending_names[process->ending]);
	json_put(object, "status", json_object_new_int(process->status));
	json_put_number_if_set(object, "page_guarded", process->page_guarded);
	json_put(object, "gaps", gaps);
	json_put_number_if_set(object, "own_signal", process->own_signal);
	if (process->reaped.count)
		json_put(object, "reaped", json_of_reaped(process));
	/* Their places count events that are gone. */
	if (process->tests.count && !process->digests[DIGEST_FOLDED].is_present)
		json_put(object, "tests", json_of_tests(process));
	put_line(dumper, "end", process->end_us, object);
}

const struct dump_format dump_as_jsonl = { "", format_location, put_row, begin_process,
	                                   end_process };
