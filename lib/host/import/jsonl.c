/* heaptrace's own JSON Lines, from `heaptrace dump` or from a script; see heaptrace-jsonl(5). */
#include "host/import/json_line.h"

#include "host/json/line_parser.h"
#include "host/trace/names.h"
#include "shared/base/finding_kinds.h"

#include <inttypes.h>
#include <signal.h>

#define MAX_REQUEST (((uint64_t)1 << 48) - 1)

enum {
	MAX_OPEN_PROCESSES = 4096
};

/* These follow the values of enum note_kind. */
enum {
	LINE_ALLOC = NOTE_KIND_COUNT,
	LINE_FREE,
	LINE_REALLOC,
	LINE_PROCESS,
	LINE_END_OF_PROCESS,
	LINE_KIND_COUNT
};

struct open_process {
	struct import_process process;
	uint64_t key;
	bool was_declared;
	bool is_resizing; /* its last line was the free of a realloc */
};

struct jsonl {
	struct line_parser *parser;
	struct id_map stacks, frames;
	struct id_map process_ids; /* the log's number + 1, to the trace's */
	struct id_map open;        /* the same, to a struct open_process */
};

static const char *line_kind_name(unsigned kind)
{
	static const char *const names[] = { "alloc", "free", "realloc", "process", "end" };

	return kind < NOTE_KIND_COUNT ? note_names[kind] : names[kind - NOTE_KIND_COUNT];
}

static const char *ending_name(unsigned ending)
{
	return ending_names[ending];
}

static const char *region_name(unsigned region)
{
	return region_names[region];
}

static uint64_t number(struct json_line *line, const char *key, uint64_t largest)
{
	return json_lenient_number_at(&line->reader, line->object, key, largest);
}

static uint32_t own_stack(struct json_line *line)
{
	uint32_t stack = line_stack(line, "stack");

	return stack ? stack : line_single_frame(line);
}

static struct import_call get_call(struct json_line *line, enum heap_call usual)
{
	struct import_call call = {
		.address = number(line, "address", UINT64_MAX),
		.request = number(line, "request", MAX_REQUEST),
		.size = number(line, "size", TRACE_MAX_BLOCK_SIZE),
		.stack = own_stack(line),
		.call = (uint8_t)line_choice(line, "call", call_name, CALL_COUNT, usual),
	};

	import_set_alignment(&call,
	                     number(line, "alignment", (uint64_t)1 << TRACE_MAX_ALIGNMENT_LOG2));
	return call;
}

static void take_allocation(struct json_line *line, struct open_process *open, bool is_realloc)
{
	struct import_process *process = &open->process;
	struct import_call call = get_call(line, is_realloc ? CALL_REALLOC : CALL_MALLOC);
	struct import_call old = { .address = number(line, "old_address", UINT64_MAX),
		                   .request = number(line, "old_request", MAX_REQUEST),
		                   .stack = call.stack,
		                   .call = CALL_REALLOC };
	bool joins = line_flag(line, "resized") && open->is_resizing;

	if (!line_has(line, "size"))
		json_expect(&line->reader, "size", "there");
	if (call.request && block_table_find(&process->blocks, call.request))
		json_expect(&line->reader, "request", "that of no live block");
	if (line->reader.bad_key)
		return;
	if (is_realloc && (old.address || old.request))
		import_resize(process, &old, &call);
	else
		import_allocate(process, &call);
	if (joins)
		import_join_resize(process);
}

/* True if an allocation is to complete it. */
static bool take_free(struct json_line *line, struct import_process *process)
{
	struct import_call call = get_call(line, CALL_FREE);
	bool is_resized = line_flag(line, "resized");

	if (!line_has(line, "request") && !line_has(line, "address"))
		json_expect(&line->reader, "request\" or \"address", "there");
	call.alignment_log2 = 0;
	return !line->reader.bad_key && (call.request || call.address) &&
	       import_release(process, &call) && is_resized;
}

static void get_damage(struct json_line *line, struct heap_error *error)
{
	const char *bytes = json_text_at(&line->reader, line->object, "bytes");
	size_t count = bytes ? strlen(bytes) / 2 : 0;

	error->offset = line_offset(line, "offset");
	if (bytes && (bytes[2 * count] || count > ERROR_BYTES_KEPT ||
	              bytes[strspn(bytes, "0123456789abcdefABCDEF")])) {
		json_expect(&line->reader, "bytes", "up to 32 pairs of hexadecimal digits");
		return;
	}
	for (size_t i = 0; i < count; i++)
		error->bytes[i] =
			(uint8_t)(digit_value(bytes[2 * i]) << 4 | digit_value(bytes[2 * i + 1]));
	error->length =
		line_has(line, "length") ? number(line, "length", TRACE_MAX_BLOCK_SIZE) : count;
}

static void get_error(struct json_line *line, const struct import_process *process,
                      struct heap_error *error)
{
	*error = (struct heap_error){
		.kind = (uint8_t)line_choice(line, "kind", error_kind_name, ERROR_KIND_COUNT,
		                             ERROR_KIND_COUNT),
		.request = number(line, "request", MAX_REQUEST),
		.address = number(line, "address", UINT64_MAX),
		.size = number(line, "size", TRACE_MAX_BLOCK_SIZE),
		.stack = line_stack(line, "stack"),
		.free_stack = line_stack(line, "free_stack"),
		.detected_stack = line_stack(line, "detected_stack"),
		.moment = (uint8_t)line_choice(line, "moment", moment_name, MOMENT_COUNT,
		                               MOMENT_FREE),
		.region = (uint8_t)line_choice(line, "region", region_name, REGION_COUNT,
		                               REGION_UNKNOWN),
		.allocated_by = (uint8_t)line_choice(line, "allocated_by", call_name, CALL_COUNT,
		                                     CALL_MALLOC),
		.released_by =
			(uint8_t)line_choice(line, "released_by", call_name, CALL_COUNT, CALL_FREE),
		.is_read = line_flag(line, "is_read"),
		.signal = (uint8_t)number(line, "signal", NSIG - 1),
	};
	const struct trace_block *block =
		error->request ? block_table_find(&process->blocks, error->request) : NULL;

	if (block && !line_has(line, "size"))
		error->size = block->size;
	if (!error->stack && !error->detected_stack)
		error->stack = line_single_frame(line);
	get_damage(line, error);
}

static uint64_t required_size(struct json_line *line, const char *key)
{
	if (!line_has(line, key))
		json_expect(&line->reader, key, "there");
	return number(line, key, TRACE_MAX_BLOCK_SIZE);
}

static void get_mapping(struct json_line *line, struct trace_mapping *mapping, bool has_old)
{
	mapping->address = required_size(line, "address");
	mapping->size = required_size(line, "size");
	mapping->stack = own_stack(line);
	if (!has_old)
		return;
	mapping->old_address = required_size(line, "old_address");
	mapping->old_size = required_size(line, "old_size");
}

static void get_resident(struct json_line *line, struct resident_sample *sample)
{
	sample->bytes = required_size(line, "size");
	sample->peak_bytes = number(line, "peak_size", TRACE_MAX_BLOCK_SIZE);
	for (size_t i = 0; i < RESIDENT_PARTS; i++)
		sample->parts[i] = number(line, resident_part_names[i], TRACE_MAX_BLOCK_SIZE);
	sample->has_older_blocks = line_flag(line, "has_older_blocks");
}

static void take_note(struct json_line *line, struct import_process *process, enum note_kind kind)
{
	struct trace_note note = { .kind = kind };

	switch (kind) {
	case NOTE_ERROR:
		get_error(line, process, &note.error);
		break;
	case NOTE_FAILED:
		note.failed.size = number(line, "size", UINT64_MAX);
		note.failed.request = number(line, "request", MAX_REQUEST);
		note.failed.stack = own_stack(line);
		break;
	case NOTE_FOREIGN_FREE:
		note.foreign_free.address = number(line, "address", UINT64_MAX);
		note.foreign_free.stack = own_stack(line);
		break;
	case NOTE_LOST:
		note.lost.request = number(line, "request", MAX_REQUEST);
		note.lost.indirect = line_flag(line, "indirect");
		break;
	case NOTE_LINK:
		note.link.from = number(line, "request", MAX_REQUEST);
		note.link.to = number(line, "to", MAX_REQUEST);
		break;
	case NOTE_MMAP:
	case NOTE_MUNMAP:
	case NOTE_MREMAP:
		get_mapping(line, &note.mapping, kind == NOTE_MREMAP);
		break;
	case NOTE_RESIDENT:
		get_resident(line, &note.resident);
		break;
	default:
		note.scan.snapshot = (uint32_t)number(line, "snapshot", UINT32_MAX);
	}
	if (!line->reader.bad_key)
		import_note(process, &note);
}

static void add_texts(struct json_line *line, const char *key, struct trace_stream *stream,
                      void (*add)(struct trace_stream *stream, const char *text))
{
	struct json_object *array;
	size_t count = json_array_at(&line->reader, line->object, key, json_type_string, &array);

	for (size_t i = 0; i < count; i++)
		add(stream, json_object_get_string(json_object_array_get_idx(array, i)));
}

static void declare(struct json_line *line, const struct jsonl *log, struct import_process *process)
{
	struct trace_process *description = &process->description;
	uint64_t parent = number(line, "parent", UINT32_MAX);
	const uint64_t *parent_id = parent ? id_map_find(&log->process_ids, parent + 1) : NULL;
	struct json_object *array;
	size_t count =
		json_array_at(&line->reader, line->object, "command", json_type_string, &array);

	for (size_t i = 0; i < count; i++)
		array_push(&description->command,
		           json_object_get_string(json_object_array_get_idx(array, i)));
	description->parent = parent_id ? (uint32_t)*parent_id : 0;
	description->mode = line_choice(line, "mode", mode_name, MODE_COUNT, MODE_IMPORTED);
	description->forked = line_flag(line, "forked");
	description->accesses =
		line_choice(line, "accesses", access_check_name, ACCESSES_COUNT, ACCESSES_UNKNOWN);
	description->keeps_secrets = line_flag(line, "keeps_secrets");
	description->start_us = number(line, "time_us", INT64_MAX);
	description->executable = json_text_at(&line->reader, line->object, "executable");
	description->directory = json_text_at(&line->reader, line->object, "directory");
	description->label = json_text_at(&line->reader, line->object, "label");
	struct trace_stream *stream = import_process_stream(process);

	array_free(&description->command);
	count = json_array_at(&line->reader, line->object, "modules", json_type_object, &array);
	for (size_t i = 0; i < count; i++) {
		uint32_t module = get_module(line, json_object_array_get_idx(array, i));

		if (module)
			trace_stream_module(stream, module);
	}
	add_texts(line, "unchecked", stream, trace_stream_unchecked);
	add_texts(line, "suppressions", stream, trace_stream_suppressions);
}

static void close_process(struct open_process *open, const char *gap)
{
	import_process_end(&open->process, gap);
	import_process_free(&open->process);
	free(open);
}

static void take_tests(struct json_line *line, struct trace_stream *stream)
{
	struct json_reader *reader = &line->reader;
	struct json_object *array;
	size_t count = json_array_at(reader, line->object, "tests", json_type_object, &array);

	for (size_t i = 0; i < count; i++) {
		struct json_object *test = json_object_array_get_idx(array, i);

		trace_stream_placed_test(
			stream, &(struct trace_test){
					json_number_at(reader, test, "events"),
					json_number_at(reader, test, "errors"),
					(enum test_framework)json_lenient_number_at(
						reader, test, "framework", FRAMEWORK_COUNT - 1),
					json_text_at(reader, test, "name") });
	}
}

static void take_reaped(struct json_line *line, struct trace_stream *stream)
{
	struct json_reader *reader = &line->reader;
	struct json_object *array;
	size_t count = json_array_at(reader, line->object, "reaped", json_type_object, &array);

	for (size_t i = 0; i < count; i++) {
		struct json_object *child = json_object_array_get_idx(array, i);

		trace_stream_reaped(
			stream,
			(struct trace_reaped){
				(uint32_t)json_lenient_number_at(reader, child, "pid", UINT32_MAX),
				(uint32_t)json_lenient_number_at(reader, child, "signal",
		                                                 NSIG - 1) });
	}
}

static void take_end(struct json_line *line, struct jsonl *log, struct open_process *open)
{
	struct trace_process *description = &open->process.description;
	uint64_t closed;

	description->ending = line_choice(line, "ending", ending_name, ENDING_COUNT, ENDING_EXIT);
	description->status = (int)number(line, "status", UINT8_MAX);
	description->page_guarded = number(line, "page_guarded", INT64_MAX);
	description->own_signal = (uint32_t)number(line, "own_signal", UINT32_MAX);
	take_reaped(line, open->process.stream);
	take_tests(line, open->process.stream);
	add_texts(line, "gaps", open->process.stream, trace_stream_gap);
	id_map_take(&log->open, open->key, &closed);
	close_process(open, NULL);
}

/* The line's process, which begins here if it is new. NULL on failure. */
static struct open_process *process_of(struct json_line *line, struct jsonl *log, bool declares)
{
	uint64_t pid = number(line, "pid", UINT32_MAX);
	uint64_t key = 1 + (line_has(line, "process") ? number(line, "process", UINT32_MAX) : pid);
	const uint64_t *known = id_map_find(&log->open, key);

	if (known && declares)
		json_expect(&line->reader, "process", "declared once, before its events");
	if (!known && log->open.count == MAX_OPEN_PROCESSES)
		json_expect(&line->reader, "process", "one of at most 4096 that have not ended");
	if (line->reader.bad_key || known)
		return line->reader.bad_key ? NULL : (struct open_process *)*known;
	struct open_process *open = xcalloc(1, sizeof *open);

	import_process_init(&open->process, line->importer->catalog.writer,
	                    line->importer->summary);
	open->key = key;
	open->was_declared = declares;
	open->process.description.pid = (uint32_t)pid;
	if (declares)
		declare(line, log, &open->process);
	*id_map_slot(&log->open, key) = (uintptr_t)open;
	*id_map_slot(&log->process_ids, key) =
		trace_stream_process(import_process_stream(&open->process));
	return open;
}

static void take_line(struct json_line *line, struct jsonl *log)
{
	unsigned kind =
		line_choice(line, "event", line_kind_name, LINE_KIND_COUNT, LINE_KIND_COUNT);
	struct open_process *open = process_of(line, log, kind == LINE_PROCESS);
	bool is_resizing = false;

	if (!open || kind == LINE_PROCESS)
		return;
	open->process.thread =
		line_has(line, "thread") ? (uint32_t)number(line, "thread", UINT32_MAX) : 1;
	if (line_has(line, "time_us"))
		open->process.time_us = number(line, "time_us", INT64_MAX);
	line_define_stacks(line);
	if (kind == LINE_END_OF_PROCESS) {
		take_end(line, log, open);
		return;
	}
	if (kind == LINE_FREE)
		is_resizing = take_free(line, &open->process);
	else if (kind == LINE_ALLOC || kind == LINE_REALLOC)
		take_allocation(line, open, kind == LINE_REALLOC);
	else
		take_note(line, &open->process, kind);
	open->is_resizing = is_resizing;
}

static struct json_object *parse_value(struct jsonl *log, const char *text)
{
	if (!log->parser)
		log->parser = line_parser_new();
	return line_parser_parse(log->parser, text);
}

static bool reject_value(struct importer *importer, const struct jsonl *log, const char *text)
{
	enum json_tokener_error error = json_tokener_get_error(line_parser_tokener(log->parser));

	if (*text == '[')
		return importer_expected(
			importer, "an object on each line, not an array (jq -c '.[]' converts it)");
	return failure_set(&importer->problem, "expected one whole JSON object on the line (%s)",
	                   error ? json_tokener_error_desc(error) : "this is another value");
}

static bool parse(struct importer *importer, void *state, char *text)
{
	struct jsonl *log = state;
	struct json_line line = { importer,
		                  parse_value(log, text),
		                  { .problem = &importer->problem },
		                  &log->stacks,
		                  &log->frames };
	bool is_object = json_object_is_type(line.object, json_type_object);

	line.reader.cache = line_parser_cache(log->parser);
	if (is_object)
		take_line(&line, log);
	else
		reject_value(importer, log, text);
	json_object_put(line.object);
	return is_object && !line.reader.bad_key;
}

static bool recognises(char *text)
{
	return strspn(text, "{[") > 0;
}

static bool is_whole(struct importer *importer, void *state, char *text)
{
	struct jsonl *log = state;

	(void)importer;
	struct json_object *value = parse_value(log, text);
	struct json_tokener *tokener = line_parser_tokener(log->parser);
	bool is_value = value || json_tokener_get_error(tokener) == json_tokener_success;

	json_object_put(value);
	/* Only an object that was begun and not closed looks cut. */
	return is_value || json_tokener_get_parse_end(tokener) + 1 < strlen(text);
}

static void finish(struct importer *importer, void *state)
{
	struct jsonl *log = state;

	for (size_t i = 0; i < log->open.capacity; i++) {
		struct open_process *open = (struct open_process *)log->open.entries[i].value;

		if (!log->open.entries[i].key)
			continue;
		if (open->was_declared) {
			open->process.description.ending = ENDING_UNKNOWN;
			importer_cut(importer,
			             "The log has a \"process\" line without its \"end\" line, "
			             "so it seems cut short; copy it again, or add that line.");
		}
		close_process(open, importer->summary->cut);
	}
	/* A gap is stored with a process, so there must be one. */
	if (!log->open.count && importer->summary->cut)
		import_process_end(&importer->process, importer->summary->cut);
	line_parser_free(log->parser);
	id_map_free(&log->stacks);
	id_map_free(&log->frames);
	id_map_free(&log->process_ids);
	id_map_free(&log->open);
}

const struct import_format jsonl_format = { "jsonl",    sizeof(struct jsonl),
	                                    recognises, parse,
	                                    is_whole,   finish };
