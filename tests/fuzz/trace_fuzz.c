/* Inputs are real trace files. Most mutations are made under the compression and the checksums. */
#include "exercise.h"

#include "host/trace/fold.h"

#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

enum {
	LARGEST_COLUMN = 64 << 10,
	LARGEST_GROWTH = 64,
	MUTATIONS_PER_FOLD = 64
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static bool header_at(const uint8_t *data, size_t size, size_t at, struct chunk_header *header)
{
	if (at + sizeof *header > size)
		return false;
	memcpy(header, data + at, sizeof *header);
	return at + sizeof *header + header->size <= size;
}

/* Returns the offset of a chunk picked at random, or 0. */
static size_t repair_checksums(uint8_t *data, size_t size, unsigned *seed)
{
	struct chunk_header header;
	size_t picked = 0;
	uint32_t count = 0;

	for (size_t at = sizeof(struct file_header); header_at(data, size, at, &header);
	     at += sizeof header + header.size) {
		header.sequence = count++;
		header.crc32 = chunk_crc(&header, data + at + sizeof header);
		memcpy(data + at, &header, sizeof header);
		if (header.size && (!picked || rand_r(seed) % count == 0))
			picked = at;
	}
	return picked;
}

/* Returns the file's new size, or 0 if that column cannot be changed. */
static size_t mutate_column(uint8_t *data, size_t size, size_t room, size_t at, int column)
{
	static uint8_t raw[LARGEST_COLUMN + LARGEST_GROWTH];
	static uint8_t packed[2 * LARGEST_COLUMN];
	struct chunk_header header;
	size_t start = at + sizeof header;

	if (!at || !header_at(data, size, at, &header))
		return 0;
	for (int i = 0; i < column; i++)
		start += header.columns[i].stored;
	size_t stored = header.columns[column].stored;
	size_t length = start + stored <= size
	                        ? ZSTD_decompress(raw, LARGEST_COLUMN, data + start, stored)
	                        : SIZE_MAX;

	if (length > LARGEST_COLUMN)
		return 0;
	length = LLVMFuzzerMutate(raw, length, length + LARGEST_GROWTH);
	size_t fresh = ZSTD_compress(packed, sizeof packed, raw, length, 1);

	if (size - stored + fresh > room)
		return 0;
	memmove(data + start + fresh, data + start + stored, size - start - stored);
	memcpy(data + start, packed, fresh);
	header.size += (uint32_t)(fresh - stored);
	header.columns[column].raw = (uint32_t)length;
	header.columns[column].stored = (uint32_t)fresh;
	memcpy(data + at, &header, sizeof header);
	return size - stored + fresh;
}

static struct trace *open_descriptor(int fd)
{
	struct failure failure;
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return trace_open(path, &failure);
}

/* No seed is big enough for a recorder to fold it. Returns the new size, or 0. */
static size_t fold_input(uint8_t *data, size_t size, size_t room)
{
	struct chunk_file from = { .fd = file_of(data, size), .size = size };
	struct chunk_file to = chunk_file_begin(file_of(data, 0));
	struct trace *trace = open_descriptor(from.fd);
	struct chunk_header end = { .type = CHUNK_END };
	struct fold_outcome outcome;
	bool folded = trace && !trace_missing_events(trace) &&
	              fold_trace(&from, &to, &(struct fold_plan){ .limit = room }, &outcome);

	chunk_file_append(&to, &end);
	folded = folded && to.size <= room && pread(to.fd, data, to.size, 0) > 0;
	if (trace)
		trace_close(trace);
	close(from.fd);
	close(to.fd);
	return folded ? to.size : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	size_t folded = rand_r(&seed) % MUTATIONS_PER_FOLD ? 0 : fold_input(data, size, room);

	if (folded)
		return folded;
	size_t at = repair_checksums(data, size, &seed);
	struct chunk_header header;
	bool has_columns = at && header_at(data, size, at, &header) &&
	                   header.type != CHUNK_CATALOG && header.type != CHUNK_TALLY;
	int column = has_columns ? rand_r(&seed) % COLUMN_COUNT : 0;
	size_t changed = rand_r(&seed) % 8 ? mutate_column(data, size, room, at, column) : 0;

	size = changed ? changed : LLVMFuzzerMutate(data, size, room);
	if (changed || rand_r(&seed) % 4)
		repair_checksums(data, size, &seed);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = file_of(data, size);
	struct trace *trace = open_descriptor(fd);

	if (trace) {
		exercise_trace(trace);
		trace_close(trace);
	}
	close(fd);
	return 0;
}
