/* What a stream and a fold need of a writer. */
#pragma once

#include "host/trace/chunk_queue.h"
#include "host/trace/model.h"
#include "host/trace/output_file.h"

struct trace_writer;

/* Where a writer's chunks go. */
struct writer_file {
	struct output_file output;
	struct chunk_file chunks;
	/* A column should be no longer than this, so that many chunks fit in the file. */
	uint64_t column_limit;
	/* If set, these append to `chunks`, and say at the end whether all went well. */
	chunk_sink *append;
	bool (*stop)(void *context, struct failure *failure);
	void *context;
};

struct writer_file *writer_file(struct trace_writer *writer);

/* A writer that appends to the file, which is not whole when it is closed. */
struct trace_writer *writer_open_for_fold(struct chunk_file *file);
void writer_close_for_fold(struct trace_writer *writer);

/* Sends the catalog first, so that all which the events refer to comes before them. */
void writer_add_chunk(struct trace_writer *writer, const struct raw_chunk *chunk);
uint32_t writer_add_process(struct trace_writer *writer, const struct trace_process *process);
void writer_add_loaded(struct trace_writer *writer, uint32_t process, uint32_t module);
void writer_add_text(struct trace_writer *writer, enum catalog_record record, uint32_t process,
                     const char *text);
void writer_add_ending(struct trace_writer *writer, uint32_t id,
                       const struct trace_process *process);
/* A record of a kind from RECORD_FIRST_SIZED on: an ID, the numbers, and the text unless NULL. */
void writer_add_sized(struct trace_writer *writer, enum catalog_record record, uint32_t id,
                      const uint64_t *numbers, size_t count, const char *text);
/* A whole record, from another catalog. */
void writer_add_record(struct trace_writer *writer, enum catalog_record record,
                       const uint8_t *bytes, size_t size);
void writer_add_digest(struct trace_writer *writer, uint32_t process, enum digest_kind kind,
                       const struct trace_digest *digest);
bool writer_keeps_secrets(const struct trace_writer *writer);
/* For freeargv(). */
char **writer_mask_command(struct trace_writer *writer, const char *const *words, size_t count);
