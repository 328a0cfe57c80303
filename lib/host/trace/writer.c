/* The file as a whole, and its catalog. */
#include "host/trace/writer.h"

#include "host/trace/varint.h"
#include "host/trace/writer_private.h"
#include "host/util/id_map.h"
#include "host/util/secrets.h"
#include "host/util/text_map.h"

#include <pthread.h>
#include <sys/param.h>

enum {
	CATALOG_CHUNK_SIZE = 256 << 10,
	TEST_RUNS_PER_RECORD = 256
};

typedef ARRAY(uint8_t) byte_array;

struct written_stack {
	uint32_t frame, caller, depth;
	uint32_t first_callee; /* most stacks are extended only once, and then need no hashing */
};

struct trace_writer {
	struct writer_file file;
	struct chunk_queue *queue;
	pthread_mutex_t lock;
	byte_array catalog[COLUMN_COUNT]; /* records that have not been sent */
	byte_array *column;               /* of the record at hand */
	ARRAY(struct id_map) modules;     /* for each, address + 1 to frame */
	ARRAY(struct written_stack) stacks;
	struct id_map stack_ids; /* frame and caller to stack */
	struct text_map names;
	struct secrets secrets;
	bool keeps_secrets;
	uint32_t source_count, frame_count, process_count;
};

static void put_number(struct trace_writer *writer, uint64_t value)
{
	byte_array *column = writer->column;

	array_reserve(column, column->count + VARINT_MAX);
	column->count = (size_t)(varint_put(column->items + column->count, value) - column->items);
}

static void put_bytes(struct trace_writer *writer, const void *bytes, size_t size)
{
	byte_array *column = writer->column;

	array_reserve(column, column->count + size);
	memcpy(column->items + column->count, bytes, size);
	column->count += size;
}

static void put_text(struct trace_writer *writer, const char *text)
{
	size_t length = text ? strnlen(text, TRACE_MAX_TEXT) : 0;

	put_number(writer, text ? length + 1 : 0);
	if (length)
		put_bytes(writer, text, length);
}

static void send_catalog(struct trace_writer *writer)
{
	struct raw_chunk chunk = { .header.type = CHUNK_CATALOG };
	size_t size = 0;

	for (int i = 0; i < COLUMN_COUNT; i++)
		size += writer->catalog[i].count;
	if (!size)
		return;
	uint8_t *at = chunk.memory = xmalloc(size);

	for (int i = 0; i < COLUMN_COUNT; i++) {
		byte_array *column = &writer->catalog[i];

		chunk.columns[i] = at;
		chunk.header.columns[i].raw = (uint32_t)column->count;
		if (column->count)
			at = mempcpy(at, column->items, column->count);
		column->count = 0;
	}
	chunk_queue_add(writer->queue, &chunk);
}

/* Like records compress better together. Each refers only to its own column and earlier ones. */
static int column_of(enum catalog_record record)
{
	switch (record) {
	case RECORD_MODULE:
	case RECORD_SOURCE:
	case RECORD_NAME:
		return 0;
	case RECORD_FRAME:
		return 1;
	case RECORD_STACK:
		return 2;
	case RECORD_LOCATIONS:
	case RECORD_STATEMENTS:
		return 3;
	default:
		return 4;
	}
}

static void choose_column(struct trace_writer *writer, enum catalog_record record)
{
	writer->column = &writer->catalog[column_of(record)];
	if (writer->column->count >= MIN(writer->file.column_limit, CATALOG_CHUNK_SIZE))
		send_catalog(writer);
}

static void begin_record(struct trace_writer *writer, enum catalog_record record)
{
	choose_column(writer, record);
	put_number(writer, record);
}

/* Long C++ names recur in many frames, so each is stored once. */
static uint32_t name_id(struct trace_writer *writer, const char *text)
{
	if (!text)
		return 0;
	uint32_t *id = text_map_slot(&writer->names, text);

	if (!*id) {
		*id = (uint32_t)writer->names.count;
		begin_record(writer, RECORD_NAME);
		put_text(writer, text);
	}
	return *id;
}

static void append_to_file(void *file, struct chunk_header *packed)
{
	chunk_file_append(file, packed);
}

static void append(void *context, struct chunk_header *packed)
{
	struct writer_file *file = context;

	if (file->append)
		file->append(file->context, packed);
	else
		chunk_file_append(&file->chunks, packed);
}

struct trace_writer *trace_writer_open(const char *path, struct failure *failure)
{
	struct output_file file;

	if (!output_file_claim(&file, path, failure))
		return NULL;
	struct trace_writer *writer = xcalloc(1, sizeof *writer);

	writer->file =
		(struct writer_file){ file, chunk_file_begin(file.fd), .column_limit = UINT64_MAX };
	writer->queue = chunk_queue_open(append, &writer->file);
	pthread_mutex_init(&writer->lock, NULL);
	secrets_add_environment(&writer->secrets);
	array_push(&writer->modules, (struct id_map){ 0 });
	array_push(&writer->stacks, (struct written_stack){ 0 });
	return writer;
}

struct trace_writer *writer_open_for_fold(struct chunk_file *file)
{
	struct trace_writer *writer = xcalloc(1, sizeof *writer);

	writer->file.column_limit = UINT64_MAX;
	writer->queue = chunk_queue_open(append_to_file, file);
	pthread_mutex_init(&writer->lock, NULL);
	return writer;
}

struct writer_file *writer_file(struct trace_writer *writer)
{
	return &writer->file;
}

static void free_writer(struct trace_writer *writer)
{
	for (size_t i = 0; i < writer->modules.count; i++)
		id_map_free(&writer->modules.items[i]);
	array_free(&writer->modules);
	array_free(&writer->stacks);
	for (int i = 0; i < COLUMN_COUNT; i++)
		array_free(&writer->catalog[i]);
	id_map_free(&writer->stack_ids);
	text_map_free(&writer->names);
	secrets_free(&writer->secrets);
	free(writer);
}

void writer_close_for_fold(struct trace_writer *writer)
{
	send_catalog(writer);
	chunk_queue_close(writer->queue);
	free_writer(writer);
}

/* False if the file has outgrown its limit. */
static bool stop_writing(struct trace_writer *writer, struct failure *failure)
{
	chunk_queue_close(writer->queue);
	return !writer->file.stop || writer->file.stop(writer->file.context, failure);
}

bool trace_writer_close(struct trace_writer *writer, struct failure *failure)
{
	send_catalog(writer);
	chunk_queue_add(writer->queue, &(struct raw_chunk){ .header.type = CHUNK_END });
	bool ok = stop_writing(writer, failure);
	char *path = xstrdup(writer->file.output.path);
	int close_error = output_file_close(&writer->file.output);
	int error = writer->file.chunks.error ? writer->file.chunks.error : close_error;

	if (error)
		ok = failure_set(failure, "cannot write %s: %s", path, strerror(error));
	free(path);
	free_writer(writer);
	return ok;
}

void trace_writer_discard(struct trace_writer *writer)
{
	stop_writing(writer, &(struct failure){ 0 });
	output_file_undo(&writer->file.output);
	output_file_close(&writer->file.output);
	free_writer(writer);
}

void trace_writer_flush(struct trace_writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	send_catalog(writer);
	pthread_mutex_unlock(&writer->lock);
}

void trace_writer_wait(struct trace_writer *writer)
{
	chunk_queue_wait(writer->queue);
}

void trace_writer_keep_secrets(struct trace_writer *writer)
{
	writer->keeps_secrets = true;
}

bool writer_keeps_secrets(const struct trace_writer *writer)
{
	return writer->keeps_secrets;
}

void trace_writer_add_secret(struct trace_writer *writer, const char *value)
{
	pthread_mutex_lock(&writer->lock);
	secrets_add(&writer->secrets, value);
	pthread_mutex_unlock(&writer->lock);
}

char **writer_mask_command(struct trace_writer *writer, const char *const *words, size_t count)
{
	pthread_mutex_lock(&writer->lock);
	char **masked = secrets_mask_command(&writer->secrets, words, count);

	pthread_mutex_unlock(&writer->lock);
	return masked;
}

void writer_add_chunk(struct trace_writer *writer, const struct raw_chunk *chunk)
{
	pthread_mutex_lock(&writer->lock);
	send_catalog(writer);
	chunk_queue_add(writer->queue, chunk);
	pthread_mutex_unlock(&writer->lock);
}

uint32_t trace_add_module(struct trace_writer *writer, const struct trace_module *module)
{
	pthread_mutex_lock(&writer->lock);
	uint32_t id = (uint32_t)writer->modules.count;

	array_push(&writer->modules, (struct id_map){ 0 });
	begin_record(writer, RECORD_MODULE);
	put_text(writer, module->path);
	put_text(writer, module->build_id);
	pthread_mutex_unlock(&writer->lock);
	return id;
}

uint32_t trace_add_source(struct trace_writer *writer, const struct trace_source *source)
{
	pthread_mutex_lock(&writer->lock);
	uint32_t id = ++writer->source_count;

	begin_record(writer, RECORD_SOURCE);
	put_text(writer, source->name);
	put_text(writer, source->path);
	put_number(writer, source->size);
	put_number(writer, source->crc32);
	pthread_mutex_unlock(&writer->lock);
	return id;
}

uint32_t trace_add_frame(struct trace_writer *writer, uint32_t module, uint64_t address,
                         bool *is_new)
{
	pthread_mutex_lock(&writer->lock);
	address = MIN(address, UINT64_MAX - 1);
	uint64_t *slot = id_map_slot(&writer->modules.items[module], address + 1);

	if (is_new)
		*is_new = !*slot;
	if (!*slot) {
		*slot = ++writer->frame_count;
		begin_record(writer, RECORD_FRAME);
		put_number(writer, module);
		put_number(writer, address);
	}
	uint32_t id = (uint32_t)*slot;

	pthread_mutex_unlock(&writer->lock);
	return id;
}

static uint32_t new_stack(struct trace_writer *writer, uint32_t frame, uint32_t caller)
{
	struct written_stack stack = { .frame = frame,
		                       .caller = caller,
		                       .depth = writer->stacks.items[caller].depth + 1 };
	uint32_t id = (uint32_t)writer->stacks.count;

	array_push(&writer->stacks, stack);
	begin_record(writer, RECORD_STACK);
	put_number(writer, frame);
	put_number(writer, id - caller);
	return id;
}

static uint32_t stack_id(struct trace_writer *writer, uint32_t frame, uint32_t caller)
{
	struct written_stack *outer = &writer->stacks.items[caller];

	if (!outer->first_callee) {
		outer->first_callee = (uint32_t)writer->stacks.count;
		return new_stack(writer, frame, caller);
	}
	if (writer->stacks.items[outer->first_callee].frame == frame)
		return outer->first_callee;
	uint64_t *slot = id_map_slot(&writer->stack_ids, (uint64_t)frame << 32 | caller);

	if (!*slot)
		*slot = new_stack(writer, frame, caller);
	return (uint32_t)*slot;
}

uint32_t trace_add_stack(struct trace_writer *writer, uint32_t frame, uint32_t caller)
{
	pthread_mutex_lock(&writer->lock);
	if (writer->stacks.items[caller].depth == TRACE_MAX_STACK_DEPTH)
		caller = writer->stacks.items[caller].caller;
	uint32_t id =
		writer->stacks.count >> TRACE_STACK_BITS ? caller : stack_id(writer, frame, caller);

	pthread_mutex_unlock(&writer->lock);
	return id;
}

struct trace_stack trace_added_stack(struct trace_writer *writer, uint32_t id)
{
	pthread_mutex_lock(&writer->lock);
	struct trace_stack stack = { writer->stacks.items[id].frame,
		                     writer->stacks.items[id].caller };

	pthread_mutex_unlock(&writer->lock);
	return stack;
}

static void add_statements(struct trace_writer *writer, uint32_t frame,
                           const struct trace_location *locations, size_t count)
{
	uint64_t numbers[TRACE_MAX_INLINE_DEPTH];
	bool any_is_set = false;

	for (size_t i = 0; i < count; i++) {
		numbers[i] = 2 * (uint64_t)locations[i].statement_hash + locations[i].is_clone;
		any_is_set |= numbers[i] != 0;
	}
	if (any_is_set)
		writer_add_sized(writer, RECORD_STATEMENTS, frame, numbers, count, NULL);
}

void trace_add_debug_problem(struct trace_writer *writer, uint32_t frame, const char *problem)
{
	writer_add_sized(writer, RECORD_DEBUG_PROBLEM, frame, NULL, 0, problem);
}

void trace_add_locations(struct trace_writer *writer, uint32_t frame,
                         const struct trace_location *locations, size_t count)
{
	uint32_t names[TRACE_MAX_INLINE_DEPTH][2];

	count = MIN(count, (size_t)TRACE_MAX_INLINE_DEPTH);
	pthread_mutex_lock(&writer->lock);
	for (size_t i = 0; i < count; i++) {
		names[i][0] = name_id(writer, locations[i].function);
		names[i][1] = name_id(writer, locations[i].symbol);
	}
	begin_record(writer, RECORD_LOCATIONS);
	put_number(writer, frame);
	put_number(writer, count);
	for (size_t i = 0; i < count; i++) {
		put_number(writer, names[i][0]);
		put_number(writer, names[i][1]);
		put_number(writer, locations[i].source);
		put_number(writer, locations[i].line);
		put_number(writer, locations[i].line_hash);
	}
	pthread_mutex_unlock(&writer->lock);
	add_statements(writer, frame, locations, count);
}

uint32_t writer_add_process(struct trace_writer *writer, const struct trace_process *process)
{
	pthread_mutex_lock(&writer->lock);
	uint32_t id = ++writer->process_count;

	begin_record(writer, RECORD_PROCESS);
	put_number(writer, process->pid);
	put_number(writer, process->parent);
	put_number(writer, process->mode);
	put_number(writer, process->forked);
	put_number(writer, process->start_us);
	put_text(writer, process->executable);
	put_text(writer, process->directory);
	pthread_mutex_unlock(&writer->lock);
	return id;
}

void writer_add_loaded(struct trace_writer *writer, uint32_t process, uint32_t module)
{
	pthread_mutex_lock(&writer->lock);
	begin_record(writer, RECORD_LOADED);
	put_number(writer, process);
	put_number(writer, module);
	pthread_mutex_unlock(&writer->lock);
}

void writer_add_text(struct trace_writer *writer, enum catalog_record record, uint32_t process,
                     const char *text)
{
	pthread_mutex_lock(&writer->lock);
	begin_record(writer, record);
	put_number(writer, process);
	put_text(writer, text);
	pthread_mutex_unlock(&writer->lock);
}

static size_t number_size(uint64_t value)
{
	uint8_t scratch[VARINT_MAX];

	return (size_t)(varint_put(scratch, value) - scratch);
}

static void begin_sized_record(struct trace_writer *writer, enum catalog_record record,
                               uint32_t process, size_t size_of_rest)
{
	begin_record(writer, record);
	put_number(writer, number_size(process) + size_of_rest);
	put_number(writer, process);
}

void writer_add_sized(struct trace_writer *writer, enum catalog_record record, uint32_t id,
                      const uint64_t *numbers, size_t count, const char *text)
{
	size_t length = text ? strnlen(text, TRACE_MAX_TEXT) : 0;
	size_t size = text ? number_size(length + 1) + length : 0;

	for (size_t i = 0; i < count; i++)
		size += number_size(numbers[i]);
	pthread_mutex_lock(&writer->lock);
	begin_sized_record(writer, record, id, size);
	for (size_t i = 0; i < count; i++)
		put_number(writer, numbers[i]);
	if (text)
		put_text(writer, text);
	pthread_mutex_unlock(&writer->lock);
}

void writer_add_ending(struct trace_writer *writer, uint32_t id,
                       const struct trace_process *process)
{
	pthread_mutex_lock(&writer->lock);
	begin_record(writer, RECORD_ENDING);
	put_number(writer, id);
	put_number(writer, process->ending);
	put_number(writer, (uint8_t)process->status);
	put_number(writer, process->end_us);
	put_number(writer, process->page_guarded);
	pthread_mutex_unlock(&writer->lock);
}

void writer_add_record(struct trace_writer *writer, enum catalog_record record,
                       const uint8_t *bytes, size_t size)
{
	pthread_mutex_lock(&writer->lock);
	choose_column(writer, record);
	put_bytes(writer, bytes, size);
	pthread_mutex_unlock(&writer->lock);
}

static void add_test_runs(struct trace_writer *writer, uint32_t process, enum digest_kind kind,
                          const struct test_run *runs, size_t count)
{
	uint64_t numbers[2 + 2 * TEST_RUNS_PER_RECORD] = { kind, count };
	struct test_run last = { 0 };

	for (size_t i = 0; i < count; last = runs[i++]) {
		numbers[2 + 2 * i] = zigzag(runs[i].first_request - last.first_request);
		numbers[3 + 2 * i] = runs[i].tests_begun - last.tests_begun;
	}
	writer_add_sized(writer, RECORD_TEST_RUNS, process, numbers, 2 + 2 * count, NULL);
}

void writer_add_digest(struct trace_writer *writer, uint32_t process, enum digest_kind kind,
                       const struct trace_digest *digest)
{
	const struct trace_totals *totals = &digest->totals;
	const uint64_t numbers[] = { kind,
		                     totals->allocations,
		                     totals->frees,
		                     totals->allocated_bytes,
		                     totals->live_bytes,
		                     totals->peak_bytes,
		                     digest->time_us,
		                     digest->is_bare };

	for (size_t done = 0; done < digest->test_runs.count; done += TEST_RUNS_PER_RECORD)
		add_test_runs(writer, process, kind, digest->test_runs.items + done,
		              MIN(digest->test_runs.count - done, (size_t)TEST_RUNS_PER_RECORD));
	if (digest->is_present)
		writer_add_sized(writer, RECORD_DIGEST, process, numbers, COUNT_OF(numbers), NULL);
}
