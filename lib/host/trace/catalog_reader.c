#include "host/trace/catalog_reader.h"

#include "host/trace/ownership.h"
#include "host/trace/totals.h"
#include "host/trace/varint.h"
#include "host/util/secrets.h"

/* The first failure sticks, so that a record is checked once, before it is kept. */
struct input {
	const uint8_t *at, *end;
	char *texts; /* each text's terminator takes the place of its length, so all fit */
	bool failed;
};

static uint64_t get_number(struct input *in, uint64_t largest)
{
	uint64_t value = in->failed ? 0 : varint_get(&in->at);

	in->failed |= in->at > in->end || value > largest;
	return in->failed ? 0 : value;
}

static uint32_t get_id_or_none(struct input *in, size_t count)
{
	return (uint32_t)get_number(in, count - 1);
}

static uint32_t get_id(struct input *in, size_t count)
{
	uint32_t id = get_id_or_none(in, count);

	in->failed |= !id;
	return id;
}

static const char *get_text_or_none(struct input *in)
{
	size_t size = get_number(in, TRACE_MAX_TEXT + 1);
	char *text = in->texts;

	in->failed |= size > (size_t)(in->end - in->at) + 1;
	if (in->failed || !size)
		return NULL;
	memcpy(text, in->at, size - 1);
	text[size - 1] = '\0';
	in->at += size - 1;
	in->texts += size;
	return text;
}

static const char *get_text(struct input *in)
{
	const char *text = get_text_or_none(in);

	in->failed |= !text;
	return text;
}

static void read_module(struct trace_catalog *catalog, struct input *in)
{
	struct trace_module module = { .path = get_text(in) };

	module.build_id = get_text_or_none(in);
	if (!in->failed)
		array_push(&catalog->modules, module);
}

static void read_source(struct trace_catalog *catalog, struct input *in)
{
	struct trace_source source = { .name = get_text(in) };
	const char *path = get_text_or_none(in);

	source.path = path ? path : source.name;
	source.size = get_number(in, UINT64_MAX);
	source.crc32 = (uint32_t)get_number(in, UINT32_MAX);
	if (!in->failed)
		array_push(&catalog->sources, source);
}

static void read_frame(struct trace_catalog *catalog, struct input *in)
{
	struct trace_frame frame = { .module = get_id_or_none(in, catalog->modules.count) };

	frame.address = get_number(in, UINT64_MAX);
	if (!in->failed)
		array_push(&catalog->frames, frame);
}

static void read_stack(struct catalog_reader *reader, struct input *in)
{
	struct trace_catalog *catalog = &reader->catalog;
	struct trace_stack stack = { .frame = get_id(in, catalog->frames.count) };

	stack.caller = (uint32_t)catalog->stacks.count - get_id(in, catalog->stacks.count + 1);
	in->failed = in->failed || catalog->stacks.count >> TRACE_STACK_BITS ||
	             reader->stack_depths.items[stack.caller] == TRACE_MAX_STACK_DEPTH;
	if (in->failed)
		return;
	uint16_t depth = (uint16_t)(reader->stack_depths.items[stack.caller] + 1);

	array_push(&catalog->stacks, stack);
	array_push(&reader->stack_depths, depth);
}

static void read_locations(struct catalog_reader *reader, struct input *in)
{
	struct trace_catalog *catalog = &reader->catalog;
	struct trace_frame *frame = &catalog->frames.items[get_id(in, catalog->frames.count)];
	uint32_t count = (uint32_t)get_number(in, TRACE_MAX_INLINE_DEPTH);
	uint32_t first = (uint32_t)catalog->locations.count;

	for (uint32_t i = 0; i < count; i++) {
		struct trace_location location = { 0 };

		location.function = reader->names.items[get_id_or_none(in, reader->names.count)];
		location.symbol = reader->names.items[get_id_or_none(in, reader->names.count)];
		location.source = get_id_or_none(in, catalog->sources.count);
		location.line = (uint32_t)get_number(in, UINT32_MAX);
		location.line_hash = (uint32_t)get_number(in, UINT32_MAX);
		array_push(&catalog->locations, location);
	}
	if (!in->failed) {
		frame->first_location = first;
		frame->location_count = count;
	}
}

static void read_process(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process process = { .pid = (uint32_t)get_number(in, UINT32_MAX) };

	process.parent = get_id_or_none(in, catalog->processes.count);
	process.mode = (enum heap_mode)get_number(in, MODE_COUNT - 1);
	process.forked = get_number(in, 1);
	process.start_us = get_number(in, INT64_MAX);
	process.executable = get_text_or_none(in);
	process.directory = get_text_or_none(in);
	if (!in->failed)
		array_push(&catalog->processes, process);
}

static void read_ending(struct trace_process *process, struct input *in)
{
	struct trace_process ended = *process;

	ended.ending = (enum process_ending)get_number(in, ENDING_COUNT - 1);
	ended.status = (int)get_number(in, UINT8_MAX);
	ended.end_us = get_number(in, INT64_MAX);
	ended.page_guarded = get_number(in, INT64_MAX);
	if (!in->failed)
		*process = ended;
}

static void read_about_process(struct trace_catalog *catalog, struct input *in, uint64_t record)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];

	if (record == RECORD_ENDING) {
		read_ending(process, in);
		return;
	}
	uint32_t module = record == RECORD_LOADED ? get_id(in, catalog->modules.count) : 0;
	const char *text = record == RECORD_LOADED ? NULL : get_text(in);

	if (in->failed)
		return;
	if (record == RECORD_LOADED)
		array_push(&process->modules, module);
	else if (record == RECORD_ARGUMENT)
		array_push(&process->command, text);
	else if (record == RECORD_GAP)
		array_push(&process->gaps, text);
	else
		array_push(&process->suppressions, text);
}

static void read_reaped(struct trace_process *process, struct input *in)
{
	struct trace_reaped reaped = { .pid = (uint32_t)get_number(in, UINT32_MAX) };

	reaped.signal = (uint32_t)get_number(in, UINT32_MAX);
	if (!in->failed)
		array_push(&process->reaped, reaped);
}

static void read_test(struct trace_process *process, struct input *in)
{
	struct trace_test test = { .events = get_number(in, UINT64_MAX) };

	test.errors = get_number(in, UINT64_MAX);
	uint64_t framework = get_number(in, UINT64_MAX);
	const char *name = get_text(in);

	if (in->failed)
		return;
	test.framework =
		framework < FRAMEWORK_COUNT ? (enum test_framework)framework : FRAMEWORK_NONE;
	test.name = *name ? name : NULL;
	array_push(&process->tests, test);
}

static void read_sized_fields(struct trace_catalog *catalog, struct input *in, uint64_t record)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];

	if (record == RECORD_ACCESSES) {
		process->accesses = (enum access_checks)get_number(in, ACCESSES_COUNT - 1);
	} else if (record == RECORD_KEEPS_SECRETS) {
		process->keeps_secrets = get_number(in, 1);
	} else if (record == RECORD_OWN_SIGNAL) {
		process->own_signal = (uint32_t)get_number(in, UINT32_MAX);
	} else if (record == RECORD_LABEL) {
		process->label = get_text(in);
	} else if (record == RECORD_REAPED) {
		read_reaped(process, in);
	} else if (record == RECORD_TEST) {
		read_test(process, in);
	} else {
		const char *part = get_text(in);

		if (!in->failed)
			array_push(&process->unchecked, part);
	}
}

static void read_statements(struct trace_catalog *catalog, struct input *in)
{
	const struct trace_frame *frame = &catalog->frames.items[get_id(in, catalog->frames.count)];

	for (uint32_t i = 0; i < frame->location_count; i++) {
		struct trace_location *location =
			&catalog->locations.items[frame->first_location + i];
		uint64_t number = get_number(in, 2 * (uint64_t)UINT32_MAX + 1);

		location->statement_hash = (uint32_t)(number / 2);
		location->is_clone = number % 2;
	}
}

static void read_debug_problem(struct trace_catalog *catalog, struct input *in)
{
	uint32_t module = catalog->frames.items[get_id(in, catalog->frames.count)].module;
	const char *problem = get_text(in);

	if (module && !in->failed)
		catalog->modules.items[module].debug_problem = problem;
}

static void read_footprint(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	struct footprint footprint = { .peak_mapped_bytes = get_number(in, INT64_MAX) };

	footprint.peak_rss_bytes = get_number(in, INT64_MAX);
	for (size_t i = 0; i < FOOTPRINT_PARTS; i++)
		footprint.parts[i] = get_number(in, 2 * TRACE_MAX_BLOCK_SIZE);
	if (in->failed)
		return;
	process->footprint = footprint;
	process->mappings.count = 0;
}

static void read_footprint_point(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	struct footprint_point point = { .time_us = get_number(in, INT64_MAX) };

	point.events = get_number(in, UINT64_MAX);
	point.mapped_bytes = get_number(in, INT64_MAX);
	point.resident_bytes = get_number(in, INT64_MAX);
	if (!in->failed)
		array_push(&process->footprint_points, point);
}

static void read_mapping_totals(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	struct mapping_totals totals = { .stack = get_id_or_none(in, catalog->stacks.count) };

	totals.calls = get_number(in, UINT64_MAX);
	totals.mapped_bytes = get_number(in, UINT64_MAX);
	totals.peak_bytes = get_number(in, INT64_MAX);
	totals.live_bytes = get_number(in, INT64_MAX);
	if (!in->failed)
		array_push(&process->mappings, totals);
}

static void read_holders(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	struct trace_holders holders = { .snapshot = (uint32_t)get_number(in, UINT32_MAX) };

	holders.time_us = get_number(in, INT64_MAX);
	holders.bytes = get_number(in, INT64_MAX);
	holders.count = get_number(in, INT64_MAX);
	if (!in->failed)
		array_push(&process->holders, holders);
}

static void read_holder(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];

	/* A fold may have dropped their scan while they were still being written. */
	if (in->failed || !process->holders.count)
		return;
	struct trace_holders *holders = &process->holders.items[process->holders.count - 1];
	struct trace_holder path = { .parent = (uint32_t)get_number(in, holders->paths.count) };
	size_t depth = 0;

	path.stack = get_id_or_none(in, catalog->stacks.count);
	path.bytes = get_number(in, holders->bytes);
	path.count = get_number(in, holders->count);
	path.root = path.parent ? NULL : get_text(in);
	for (uint32_t at = path.parent; at; at = holders->paths.items[at - 1].parent)
		depth++;
	in->failed |= depth > TRACE_MAX_HOLDER_STEPS;
	if (!in->failed)
		array_push(&holders->paths, path);
}

static void read_digest(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	uint64_t kind = get_number(in, DIGEST_KINDS - 1);
	struct trace_digest digest = process->digests[kind];

	in->failed |= digest.is_present;
	digest.is_present = true;
	digest.totals.allocations = get_number(in, INT64_MAX / 4);
	digest.totals.frees = get_number(in, digest.totals.allocations);
	digest.totals.allocated_bytes = get_number(in, UINT64_MAX);
	digest.totals.live_bytes = get_number(in, UINT64_MAX);
	digest.totals.peak_bytes = get_number(in, UINT64_MAX);
	digest.time_us = get_number(in, UINT64_MAX);
	digest.is_bare = get_number(in, 1);
	if (in->failed)
		return;
	process->digests[kind] = digest;
	if (kind == DIGEST_FOLDED)
		process->event_count += totals_events(&digest.totals);
}

static void read_test_runs(struct trace_catalog *catalog, struct input *in)
{
	struct trace_process *process =
		&catalog->processes.items[get_id(in, catalog->processes.count)];
	struct trace_digest *digest = &process->digests[get_number(in, DIGEST_KINDS - 1)];
	struct test_run run = { 0 };

	for (uint64_t count = get_number(in, UINT64_MAX); count && !in->failed; count--) {
		run.first_request += unzigzag(get_number(in, UINT64_MAX));
		run.tests_begun += get_number(in, process->tests.count - run.tests_begun);
		if (!in->failed)
			array_push(&digest->test_runs, run);
	}
}

/* Skips the kinds, and the fields at a record's end, that a later release has added. */
static void read_sized_record(struct trace_catalog *catalog, struct input *in, uint64_t record)
{
	uint64_t size = get_number(in, COLUMN_MAX_SIZE);
	const uint8_t *end = in->end;

	in->failed = in->failed || size > (size_t)(end - in->at);
	if (in->failed)
		return;
	in->end = in->at + size;
	if (record == RECORD_STATEMENTS)
		read_statements(catalog, in);
	else if (record == RECORD_DEBUG_PROBLEM)
		read_debug_problem(catalog, in);
	else if (record == RECORD_HOLDERS)
		read_holders(catalog, in);
	else if (record == RECORD_HOLDER)
		read_holder(catalog, in);
	else if (record == RECORD_FOOTPRINT)
		read_footprint(catalog, in);
	else if (record == RECORD_FOOTPRINT_POINT)
		read_footprint_point(catalog, in);
	else if (record == RECORD_MAPPING_TOTALS)
		read_mapping_totals(catalog, in);
	else if (record == RECORD_DIGEST)
		read_digest(catalog, in);
	else if (record == RECORD_TEST_RUNS)
		read_test_runs(catalog, in);
	else if (record < RECORD_STATEMENTS)
		read_sized_fields(catalog, in, record);
	in->at = in->end;
	in->end = end;
}

static void read_record(struct catalog_reader *reader, struct input *in)
{
	const uint8_t *start = in->at;
	uint64_t record = get_id(in, UINT32_MAX);

	switch (record) {
	case RECORD_MODULE:
		read_module(&reader->catalog, in);
		break;
	case RECORD_SOURCE:
		read_source(&reader->catalog, in);
		break;
	case RECORD_FRAME:
		read_frame(&reader->catalog, in);
		break;
	case RECORD_STACK:
		read_stack(reader, in);
		break;
	case RECORD_LOCATIONS:
		read_locations(reader, in);
		break;
	case RECORD_PROCESS:
		read_process(&reader->catalog, in);
		break;
	case RECORD_NAME:
		array_push(&reader->names, get_text(in));
		break;
	default:
		if (record >= RECORD_FIRST_SIZED)
			read_sized_record(&reader->catalog, in, record);
		else
			read_about_process(&reader->catalog, in, record);
	}
	if (reader->visit && !in->failed)
		reader->visit(reader->context, (enum catalog_record)record, start,
		              (size_t)(in->at - start));
}

bool catalog_reader_add(struct catalog_reader *reader, const uint8_t *records, size_t size)
{
	struct input in = { records, records + size, xmalloc(size), false };

	array_push(&reader->texts, in.texts);
	while (in.at < in.end && !in.failed)
		read_record(reader, &in);
	return !in.failed;
}

void catalog_reader_mask_commands(struct catalog_reader *reader)
{
	bool *is_own = catalog_own_processes(&reader->catalog);
	struct secrets secrets = { 0 };

	secrets_add_environment(&secrets);
	for (size_t id = 1; id < reader->catalog.processes.count; id++) {
		struct trace_process *process = &reader->catalog.processes.items[id];

		if (id > 1 && !is_own[id] && process->command.count > 1) {
			process->command.items[1] = OMITTED_ARGUMENTS;
			process->command.count = 2;
		}
		char **masked = secrets_mask_command(&secrets, process->command.items,
		                                     process->command.count);

		for (size_t i = 0; masked[i]; i++) {
			process->command.items[i] = masked[i];
			array_push(&reader->texts, masked[i]);
		}
		free(masked);
	}
	secrets_free(&secrets);
	free(is_own);
}

void catalog_reader_init(struct catalog_reader *reader)
{
	struct trace_catalog *catalog = &reader->catalog;

	*reader = (struct catalog_reader){ 0 };
	array_push(&catalog->modules, (struct trace_module){ 0 });
	array_push(&catalog->sources, (struct trace_source){ 0 });
	array_push(&catalog->locations, (struct trace_location){ 0 });
	array_push(&catalog->frames, (struct trace_frame){ 0 });
	array_push(&catalog->stacks, (struct trace_stack){ 0 });
	array_push(&catalog->processes, (struct trace_process){ 0 });
	array_push(&reader->names, NULL);
	array_push(&reader->stack_depths, 0);
}

void catalog_reader_free(struct catalog_reader *reader)
{
	struct trace_catalog *catalog = &reader->catalog;

	for (size_t i = 0; i < catalog->processes.count; i++) {
		struct trace_process *process = &catalog->processes.items[i];

		array_free(&process->command);
		array_free(&process->modules);
		array_free(&process->gaps);
		array_free(&process->unchecked);
		array_free(&process->tests);
		array_free(&process->reaped);
		array_free(&process->mappings);
		array_free(&process->footprint_points);
		for (size_t j = 0; j < process->holders.count; j++)
			array_free(&process->holders.items[j].paths);
		array_free(&process->holders);
		array_free(&process->suppressions);
		for (int kind = 0; kind < DIGEST_KINDS; kind++)
			array_free(&process->digests[kind].test_runs);
	}
	for (size_t i = 0; i < reader->texts.count; i++)
		free(reader->texts.items[i]);
	array_free(&catalog->modules);
	array_free(&catalog->sources);
	array_free(&catalog->locations);
	array_free(&catalog->frames);
	array_free(&catalog->stacks);
	array_free(&catalog->processes);
	array_free(&reader->names);
	array_free(&reader->stack_depths);
	array_free(&reader->texts);
}
