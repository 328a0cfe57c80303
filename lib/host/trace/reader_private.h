/* What a cursor needs of its trace. */
#pragma once

#include "host/trace/format.h"
#include "host/trace/model.h"

#include <zstd.h>

struct trace;

/* Holds one chunk at a time. Starts zeroed. */
struct chunk_buffer {
	uint64_t offset;
	struct chunk_header header;
	ARRAY(uint8_t) stored, raw;
	const uint8_t *start[COLUMN_COUNT], *end[COLUMN_COUNT];
	ZSTD_DCtx *decompressor;
};

void chunk_buffer_free(struct chunk_buffer *buffer);

/*
 * Unpacks the process's chunk number `index`, with `slack` readable bytes after the last column.
 * False if there is no such chunk, or if it is damaged.
 */
bool reader_load_events(struct trace *trace, uint32_t process, size_t index, size_t slack,
                        struct chunk_buffer *buffer);
void reader_mark_damage(struct trace *trace, uint64_t offset);
