/* Compresses chunks, on more cores as the load asks, and passes them on in the order given. */
#pragma once

#include "host/trace/chunk_file.h"

#include <stddef.h>

struct chunk_queue;

struct raw_chunk {
	struct chunk_header header; /* type, process, counts and raw sizes */
	uint8_t *columns[COLUMN_COUNT];
	void *memory; /* holds the columns; the queue frees it */
};

/* Gets one chunk at a time, with its payload behind the header. */
typedef void chunk_sink(void *context, struct chunk_header *packed);

struct chunk_queue *chunk_queue_open(chunk_sink *sink, void *context);
/* One thread at a time. Waits while too many chunks are pending. */
void chunk_queue_add(struct chunk_queue *queue, const struct raw_chunk *chunk);
/* Waits until all so far are written. */
void chunk_queue_wait(struct chunk_queue *queue);
/* Waits for all to be written. */
void chunk_queue_close(struct chunk_queue *queue);
