/* Compresses chunks, on more cores as the load asks, and writes them in the order given. */
#pragma once

#include "host/trace/format.h"

#include <stddef.h>

struct chunk_queue;

struct raw_chunk {
	struct chunk_header header; /* type, process, counts and raw sizes */
	uint8_t *columns[COLUMN_COUNT];
	void *memory; /* holds the columns; the queue frees it */
};

/* Writes the file's header at once. */
struct chunk_queue *chunk_queue_open(int fd);
/* One thread at a time. Waits while too many chunks are pending. */
void chunk_queue_add(struct chunk_queue *queue, const struct raw_chunk *chunk);
/* Waits until all so far are written. */
void chunk_queue_wait(struct chunk_queue *queue);
/* Waits for all to be written. Returns 0, or the errno value of the first failed write. */
int chunk_queue_close(struct chunk_queue *queue);

uint32_t file_header_crc(const struct file_header *header);
uint32_t chunk_crc(const struct chunk_header *header, const void *payload);
