#include "host/trace/chunk_file.h"

#include <errno.h>
#include <stddef.h>
#include <unistd.h>
#include <zlib.h>

uint32_t file_header_crc(const struct file_header *header)
{
	return (uint32_t)crc32(0, (const Bytef *)header, offsetof(struct file_header, crc32));
}

uint32_t chunk_crc(const struct chunk_header *header, const void *payload)
{
	uLong crc = crc32(0, (const Bytef *)&header->size, sizeof *header - sizeof header->crc32);

	return (uint32_t)crc32(crc, payload, header->size);
}

static void write_all(struct chunk_file *file, const void *data, size_t size)
{
	for (const char *at = data; size && !file->error;) {
		ssize_t done = TEMP_FAILURE_RETRY(write(file->fd, at, size));

		if (done <= 0) {
			file->error = done ? errno : ENOSPC;
			return;
		}
		at += done;
		size -= (size_t)done;
		file->size += (size_t)done;
	}
}

struct chunk_file chunk_file_begin(int fd)
{
	struct chunk_file file = { .fd = fd };
	struct file_header header = { .version = TRACE_VERSION };

	memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
	header.crc32 = file_header_crc(&header);
	write_all(&file, &header, sizeof header);
	return file;
}

void chunk_file_append(struct chunk_file *file, struct chunk_header *packed)
{
	if (packed->sequence != file->count) {
		packed->sequence = file->count;
		packed->crc32 = chunk_crc(packed, packed + 1);
	}
	file->count++;
	write_all(file, packed, chunk_size(packed));
}
