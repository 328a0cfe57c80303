/* What a stream needs of its writer. */
#pragma once

#include "host/trace/chunk_queue.h"
#include "host/trace/model.h"

struct trace_writer;

/* Sends the catalog first, so that all which the events refer to comes before them. */
void writer_add_events(struct trace_writer *writer, const struct raw_chunk *chunk);
uint32_t writer_add_process(struct trace_writer *writer, const struct trace_process *process);
void writer_add_loaded(struct trace_writer *writer, uint32_t process, uint32_t module);
void writer_add_text(struct trace_writer *writer, enum catalog_record record, uint32_t process,
                     const char *text);
void writer_add_ending(struct trace_writer *writer, uint32_t id,
                       const struct trace_process *process);
/* A record of a kind from RECORD_FIRST_SIZED on: an ID, the numbers, and the text unless NULL. */
void writer_add_sized(struct trace_writer *writer, enum catalog_record record, uint32_t id,
                      const uint64_t *numbers, size_t count, const char *text);
bool writer_keeps_secrets(const struct trace_writer *writer);
/* For freeargv(). */
char **writer_mask_command(struct trace_writer *writer, const char *const *words, size_t count);
