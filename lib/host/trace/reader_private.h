/* What a cursor and a fold need of a trace. */
#pragma once

#include "host/trace/catalog_reader.h"
#include "host/trace/chunk_file.h"

#include <zstd.h>

struct trace;

/* Holds one chunk at a time. Starts zeroed. */
struct chunk_buffer {
	uint64_t offset;
	struct chunk_header header;
	ARRAY(uint8_t) stored, raw; /* `stored` begins with the header */
	const uint8_t *start[COLUMN_COUNT], *end[COLUMN_COUNT];
	ZSTD_DCtx *decompressor;
};

void chunk_buffer_free(struct chunk_buffer *buffer);

/* The chunk at the offset, as it is stored. NULL if it is cut or damaged. */
struct chunk_header *chunk_read_packed(int fd, uint64_t file_size, uint64_t offset,
                                       struct chunk_buffer *buffer);

/* Each is a run of a process's chunks. */
enum process_part {
	PART_EVENTS, /* those that a fold has kept, and then all later ones */
	PART_VERDICT,
	PART_TALLY,
	PART_COUNT
};

struct chunk_place {
	uint64_t offset, size;
	uint32_t type, process;
};

struct chunk_places {
	struct chunk_place *items;
	size_t count, capacity;
};

/* Opens what has been written so far, and calls `visit` for each record of its catalog. */
struct trace *reader_open_written(const struct chunk_file *file, record_visitor *visit,
                                  void *context);
/* All that belong to a process, in order. */
const struct chunk_places *reader_chunks(const struct trace *trace);
/*
 * Unpacks chunk number `index` of that part, with `slack` readable bytes after the last column.
 * False if there is no such chunk, or if it is damaged.
 */
bool reader_load(struct trace *trace, uint32_t process, enum process_part part, size_t index,
                 size_t slack, struct chunk_buffer *buffer);
void reader_mark_damage(struct trace *trace, uint64_t offset);

/* Ends before the first chunk of unfolded events that lies at the offset or beyond. */
struct trace_cursor *cursor_open_before(struct trace *trace, uint32_t process, uint64_t offset);
