/* The end of a trace file, to which packed chunks are appended. */
#pragma once

#include "host/trace/format.h"

struct chunk_file {
	int fd;
	int error; /* of the first failed write, after which nothing is written */
	uint64_t size;
	uint32_t count;
};

/* Writes the file's header at once. */
struct chunk_file chunk_file_begin(int fd);
/* The payload follows the header. A chunk that was packed for another place is renumbered. */
void chunk_file_append(struct chunk_file *file, struct chunk_header *packed);

uint32_t file_header_crc(const struct file_header *header);
uint32_t chunk_crc(const struct chunk_header *header, const void *payload);

static inline uint64_t chunk_size(const struct chunk_header *header)
{
	return sizeof *header + header->size;
}
