/*
 * heaptrack's data files, versions 0 to 3: a letter and hexadecimal fields on each line. Raw files,
 * and those of version 0, name blocks by address; the others only by their size and stack.
 */
#include "host/import/format.h"

#include <inttypes.h>

enum {
	NEWEST_VERSION = 3,
	FIRST_WITH_LENGTHS = 3,
	MAX_MAPPINGS = 1 << 16
};

struct string {
	char *text;
	uint32_t module, source; /* once it has been used as one */
};

struct block_kind {
	uint64_t size;
	uint32_t stack;
	ARRAY(uint64_t) live; /* requests; a free takes the newest */
};

struct mapping {
	uint64_t base, end;
	uint32_t module;
};

struct heaptrack {
	uint64_t version;
	bool is_raw;
	char *executable;
	char *command;
	ARRAY(struct string) strings; /* the log counts these three from 1 */
	ARRAY(uint32_t) frames;
	ARRAY(uint32_t) stacks;
	ARRAY(struct block_kind) kinds;
	ARRAY(struct mapping) mappings;
	ARRAY(char *) suppressions;
	bool was_attached;
};

/* A reference to one of `count` earlier entries, or 0. */
static size_t take_reference(struct fields *fields, size_t count)
{
	uint64_t number = take_number(fields, 16);

	fields->failed |= number > count;
	return fields->failed ? 0 : number;
}

static struct string *take_string(struct heaptrack *log, struct fields *fields)
{
	size_t number = take_reference(fields, log->strings.count);

	return number ? &log->strings.items[number - 1] : NULL;
}

static uint32_t take_stack(const struct heaptrack *log, struct fields *fields)
{
	size_t number = take_reference(fields, log->stacks.count);

	return number ? log->stacks.items[number - 1] : 0;
}

/* The rest of the line. */
static char *take_text(const struct heaptrack *log, struct fields *fields)
{
	if (log->version >= FIRST_WITH_LENGTHS)
		take_number(fields, 16);
	char *text = xstrdup(fields->at);

	fields->at += strlen(text);
	return text;
}

static struct trace_location take_location(struct importer *importer, struct heaptrack *log,
                                           struct fields *fields)
{
	const struct string *function = take_string(log, fields);
	struct string *file = *fields->at ? take_string(log, fields) : NULL;
	struct trace_location location = { .function = function ? function->text : NULL };

	if (*fields->at)
		location.line = (uint32_t)take_number(fields, 16);
	if (file && !file->source)
		file->source = import_source(&importer->catalog,
		                             &(struct trace_source){ .name = file->text });
	location.source = file ? file->source : 0;
	return location;
}

static void add_frame(struct importer *importer, struct heaptrack *log, struct fields *fields)
{
	struct trace_location locations[TRACE_MAX_INLINE_DEPTH];
	uint64_t address = take_number(fields, 16);
	struct string *module = take_string(log, fields);
	size_t count = 0;
	bool is_new;

	/* Of deeper inlining, the innermost functions and the outermost are kept. */
	while (*fields->at && !fields->failed) {
		count -= count == COUNT_OF(locations);
		locations[count++] = take_location(importer, log, fields);
	}
	if (module && !module->module)
		module->module = import_module(&importer->catalog, module->text, NULL);
	uint32_t frame = trace_add_frame(importer->catalog.writer, module ? module->module : 0,
	                                 address, &is_new);

	if (is_new && count)
		trace_add_locations(importer->catalog.writer, frame, locations, count);
	array_push(&log->frames, frame);
}

static uint32_t raw_frame(struct importer *importer, const struct heaptrack *log, uint64_t address)
{
	for (size_t i = log->mappings.count; i--;) {
		const struct mapping *mapping = &log->mappings.items[i];

		if (address >= mapping->base && address < mapping->end)
			return import_return_address(&importer->catalog, mapping->module,
			                             address - mapping->base, NULL);
	}
	return import_return_address(&importer->catalog, 0, address, NULL);
}

static void add_stack(struct importer *importer, struct heaptrack *log, struct fields *fields)
{
	size_t number = log->is_raw ? 0 : take_reference(fields, log->frames.count);
	uint32_t frame =
		number ? log->frames.items[number - 1]
		       : raw_frame(importer, log, log->is_raw ? take_number(fields, 16) : 0);
	uint32_t stack = trace_add_stack(importer->catalog.writer, frame, take_stack(log, fields));

	array_push(&log->stacks, stack);
}

/* "m PATH BASE" and each segment's start and size. The path "-" empties the list. */
static void add_mapping(struct importer *importer, struct heaptrack *log, struct fields *fields)
{
	uint64_t length = log->version >= FIRST_WITH_LENGTHS ? take_number(fields, 16)
	                                                     : strcspn(fields->at, " ");
	char *path = xstrndup(fields->at, length);

	fields->at = skip_blanks(fields->at + strlen(path));
	if (strcmp(path, "-") == 0) {
		log->mappings.count = 0;
	} else {
		struct mapping mapping = { .base = take_number(fields, 16) };
		bool is_executable = strcmp(path, "x") == 0 && log->executable;

		while (*fields->at && !fields->failed) {
			mapping.end = mapping.base + take_number(fields, 16);
			mapping.end += take_number(fields, 16);
		}
		mapping.module = import_module(&importer->catalog,
		                               is_executable ? log->executable : path, NULL);
		fields->failed |= log->mappings.count == MAX_MAPPINGS;
		array_push(&log->mappings, mapping);
	}
	free(path);
}

static struct import_call take_size_and_stack(const struct heaptrack *log, struct fields *fields)
{
	struct import_call call = { .size = take_number(fields, 16), .call = CALL_MALLOC };

	call.stack = take_stack(log, fields);
	fields->failed |= call.size > TRACE_MAX_BLOCK_SIZE;
	return call;
}

static void add_kind(struct heaptrack *log, struct fields *fields)
{
	struct import_call call = take_size_and_stack(log, fields);

	array_push(&log->kinds, (struct block_kind){ .size = call.size, .stack = call.stack });
}

static void call_by_address(struct import_process *process, const struct heaptrack *log,
                            struct fields *fields, bool allocates)
{
	struct import_call call = { .call = CALL_FREE };

	if (allocates)
		call = take_size_and_stack(log, fields);
	call.address = take_number(fields, 16);
	if (fields->failed)
		return;
	if (allocates)
		import_allocate(process, &call);
	else
		import_release(process, &call);
}

static void call_by_kind(struct import_process *process, struct heaptrack *log,
                         struct fields *fields, bool allocates)
{
	uint64_t number = take_number(fields, 16);

	fields->failed |= number >= log->kinds.count;
	if (fields->failed)
		return;
	struct block_kind *kind = &log->kinds.items[number];
	struct import_call call = { .size = kind->size,
		                    .call = allocates ? CALL_MALLOC : CALL_FREE };

	if (allocates) {
		call.request = ++process->last_request;
		call.stack = kind->stack;
		array_push(&kind->live, call.request);
		import_untracked(process, EVENT_ALLOC, &call);
	} else if (kind->live.count) {
		call.request = kind->live.items[--kind->live.count];
		import_untracked(process, EVENT_FREE, &call);
	} else {
		import_release(process, &call);
	}
}

static bool set_version(struct importer *importer, struct heaptrack *log, struct fields *fields)
{
	uint64_t program = take_number(fields, 16);

	log->version = *fields->at ? take_number(fields, 16) : program == 0x10200;
	return log->version <= NEWEST_VERSION ||
	       failure_set(&importer->problem,
	                   "heaptrack's file version %" PRIu64
	                   " is newer than the %d that this heaptrace reads",
	                   log->version, NEWEST_VERSION);
}

/* The file has only the words joined by spaces. */
static void set_command(struct importer *importer, struct heaptrack *log, const char *text)
{
	if (log->command)
		return;
	log->command = xstrdup(text);
	for (char *rest = log->command, *word; (word = strtok_r(rest, " ", &rest));)
		array_push(&importer->process.description.command, word);
}

/* Both "leak:x" and "6 leak:x" occur. */
static void add_suppression(struct heaptrack *log, struct fields fields)
{
	const char *whole = fields.at;

	take_number(&fields, 16);
	array_push(&log->suppressions, xstrdup(fields.failed ? whole : fields.at));
}

static bool parse_definition(struct importer *importer, struct heaptrack *log, char letter,
                             struct fields *fields)
{
	switch (letter) {
	case 'v':
		return set_version(importer, log, fields);
	case 's':
		array_push(&log->strings, (struct string){ .text = take_text(log, fields) });
		return true;
	case 'i':
		add_frame(importer, log, fields);
		return true;
	case 't':
		add_stack(importer, log, fields);
		return true;
	case 'a':
		add_kind(log, fields);
		return true;
	case 'c':
		importer->process.time_us = take_number(fields, 16) % ((uint64_t)1 << 48) * 1000;
		return true;
	case 'x':
		log->is_raw = true;
		free(log->executable);
		log->executable = take_text(log, fields);
		return true;
	case 'm':
		log->is_raw = true;
		add_mapping(importer, log, fields);
		return true;
	case 'X':
		set_command(importer, log, fields->at);
		break;
	case 'S':
		add_suppression(log, *fields);
		break;
	default:
		log->was_attached |= letter == 'A';
		fields->failed |= !strchr("AIR", letter);
	}
	fields->at += strlen(fields->at);
	return true;
}

static bool parse(struct importer *importer, void *state, char *line)
{
	struct heaptrack *log = state;
	struct fields fields = { skip_blanks(line + 1), line[1] && !is_blank(line[1]) };

	if (*line != '+' && *line != '-') {
		if (!parse_definition(importer, log, *line, &fields))
			return false;
	} else if (log->is_raw || !log->version) {
		call_by_address(&importer->process, log, &fields, *line == '+');
	} else {
		call_by_kind(&importer->process, log, &fields, *line == '+');
	}
	return fields_are_used_up(&fields) ||
	       importer_expected(importer, "a heaptrack record: a known letter, and hexadecimal "
	                                   "numbers that refer only to earlier lines");
}

static bool recognises(char *line)
{
	struct fields fields = { skip_blanks(line + 1), !is_blank(line[1]) };

	take_number(&fields, 16);
	return *line == 'v' && !fields.failed;
}

static void finish(struct importer *importer, void *state)
{
	struct heaptrack *log = state;
	struct trace_stream *stream = import_process_stream(&importer->process);

	if (log->was_attached)
		trace_stream_gap(stream, "heaptrack was attached to a running process, so earlier "
		                         "allocations are missing; start the program under it.");
	for (size_t i = 0; i < log->suppressions.count; i++) {
		trace_stream_suppressions(stream, log->suppressions.items[i]);
		free(log->suppressions.items[i]);
	}
	for (size_t i = 0; i < log->strings.count; i++)
		free(log->strings.items[i].text);
	for (size_t i = 0; i < log->kinds.count; i++)
		array_free(&log->kinds.items[i].live);
	array_free(&importer->process.description.command);
	array_free(&log->strings);
	array_free(&log->frames);
	array_free(&log->stacks);
	array_free(&log->kinds);
	array_free(&log->mappings);
	array_free(&log->suppressions);
	free(log->executable);
	free(log->command);
}

const struct import_format heaptrack_format = { "heaptrack", sizeof(struct heaptrack),
	                                        recognises,  parse,
	                                        NULL,        finish };
