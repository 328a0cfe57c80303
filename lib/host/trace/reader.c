/* Opens a trace, and checks and indexes its chunks. */
#include "host/trace/reader.h"

#include "host/trace/catalog_reader.h"
#include "host/trace/chunk_queue.h"
#include "host/trace/output_file.h"
#include "host/trace/reader_private.h"
#include "host/trace/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct chunk_list {
	ARRAY(uint64_t) offsets;
};

struct trace {
	int fd;
	uint32_t version;
	uint64_t size;
	struct catalog_reader contents;
	ARRAY(struct chunk_list) chunks; /* for each process */
	_Atomic(char *) damage;
};

enum chunk_status {
	CHUNK_SOUND,
	CHUNK_CUT,
	CHUNK_DAMAGED
};

static void keep_first_damage(struct trace *trace, char *sentence)
{
	char *none = NULL;

	if (!atomic_compare_exchange_strong(&trace->damage, &none, sentence))
		free(sentence);
}

void reader_mark_damage(struct trace *trace, uint64_t offset)
{
	keep_first_damage(trace, xasprintf("The trace is damaged after byte %" PRIu64
	                                   " and was read up to there; record the run again.",
	                                   offset));
}

static void mark_cut(struct trace *trace, uint64_t offset, bool being_written)
{
	if (being_written)
		keep_first_damage(trace, xstrdup("The trace is still being written; report again "
		                                 "when the recording has ended."));
	else
		keep_first_damage(trace,
		                  xasprintf("The trace is cut short after byte %" PRIu64
		                            ", as when the recorder is killed or the disk is full; "
		                            "record the run again.",
		                            offset));
}

static bool read_at(const struct trace *trace, void *data, size_t size, uint64_t offset)
{
	return pread(trace->fd, data, size, (off_t)offset) == (ssize_t)size;
}

static bool sizes_are_sound(const struct chunk_header *header)
{
	uint64_t raw = 0;
	uint64_t stored = 0;

	for (int i = 0; i < COLUMN_COUNT; i++) {
		if (header->columns[i].raw > COLUMN_MAX_SIZE)
			return false;
		raw += header->columns[i].raw;
		stored += header->columns[i].stored;
	}
	return stored <= header->size && raw <= (uint64_t)header->size * CHUNK_MAX_RATIO &&
	       header->size <= 2 * COLUMN_COUNT * COLUMN_MAX_SIZE &&
	       (uint64_t)header->event_count + header->error_count <= raw;
}

static enum chunk_status read_chunk(const struct trace *trace, uint64_t offset,
                                    struct chunk_buffer *buffer)
{
	struct chunk_header *header = &buffer->header;

	buffer->offset = offset;
	if (!read_at(trace, header, sizeof *header, offset))
		return CHUNK_CUT;
	if (!sizes_are_sound(header))
		return CHUNK_DAMAGED;
	if (offset + sizeof *header + header->size > trace->size)
		return CHUNK_CUT;
	array_reserve(&buffer->stored, header->size + 1);
	return read_at(trace, buffer->stored.items, header->size, offset + sizeof *header)
	               ? CHUNK_SOUND
	               : CHUNK_CUT;
}

static bool unpack(struct chunk_buffer *buffer, size_t slack)
{
	size_t total = 0;

	for (int i = 0; i < COLUMN_COUNT; i++)
		total += buffer->header.columns[i].raw;
	array_reserve(&buffer->raw, total + slack);
	memset(buffer->raw.items + total, 0, slack);
	if (!buffer->decompressor)
		buffer->decompressor = ZSTD_createDCtx();
	const uint8_t *in = buffer->stored.items;
	uint8_t *out = buffer->raw.items;

	for (int i = 0; i < COLUMN_COUNT; i++) {
		size_t raw = buffer->header.columns[i].raw;
		size_t stored = buffer->header.columns[i].stored;

		if (ZSTD_decompressDCtx(buffer->decompressor, out, raw, in, stored) != raw)
			return false;
		buffer->start[i] = out;
		buffer->end[i] = out + raw;
		in += stored;
		out += raw;
	}
	return true;
}

void chunk_buffer_free(struct chunk_buffer *buffer)
{
	array_free(&buffer->stored);
	array_free(&buffer->raw);
	ZSTD_freeDCtx(buffer->decompressor);
}

bool reader_load_events(struct trace *trace, uint32_t process, size_t index, size_t slack,
                        struct chunk_buffer *buffer)
{
	if (process >= trace->chunks.count || index >= trace->chunks.items[process].offsets.count)
		return false;
	uint64_t offset = trace->chunks.items[process].offsets.items[index];

	if (read_chunk(trace, offset, buffer) == CHUNK_SOUND && unpack(buffer, slack))
		return true;
	reader_mark_damage(trace, offset);
	return false;
}

static bool index_events(struct trace *trace, const struct chunk_buffer *buffer)
{
	const struct chunk_header *header = &buffer->header;
	struct trace_catalog *catalog = &trace->contents.catalog;

	if (!header->process || header->process >= catalog->processes.count)
		return false;
	while (trace->chunks.count <= header->process)
		array_push(&trace->chunks, (struct chunk_list){ 0 });
	array_push(&trace->chunks.items[header->process].offsets, buffer->offset);
	catalog->processes.items[header->process].event_count += header->event_count;
	catalog->processes.items[header->process].error_count += header->error_count;
	return true;
}

static bool accept_chunk(struct trace *trace, struct chunk_buffer *buffer, uint32_t sequence)
{
	const struct chunk_header *header = &buffer->header;

	if (header->sequence != sequence ||
	    header->crc32 != chunk_crc(header, buffer->stored.items))
		return false;
	if (header->type == CHUNK_EVENTS)
		return index_events(trace, buffer);
	if (header->type == CHUNK_END)
		return buffer->offset + sizeof *header + header->size == trace->size;
	if (header->type > CHUNK_END) /* a later release has added it */
		return true;
	return header->type == CHUNK_CATALOG && unpack(buffer, VARINT_MAX) &&
	       catalog_reader_add(&trace->contents, buffer->start[0], header->columns[0].raw);
}

static void index_chunks(struct trace *trace)
{
	struct chunk_buffer buffer = { 0 };
	uint64_t offset = sizeof(struct file_header);
	/* Asked before the size is taken, so that a recording which ends now is not called cut. */
	bool being_written = file_is_being_written(trace->fd);

	trace->size = (uint64_t)lseek(trace->fd, 0, SEEK_END);
	for (uint32_t sequence = 0; !trace->damage && buffer.header.type != CHUNK_END; sequence++) {
		enum chunk_status status = read_chunk(trace, offset, &buffer);

		if (status == CHUNK_CUT)
			mark_cut(trace, offset, being_written);
		else if (status == CHUNK_DAMAGED || !accept_chunk(trace, &buffer, sequence))
			reader_mark_damage(trace, offset);
		offset += sizeof buffer.header + buffer.header.size;
	}
	chunk_buffer_free(&buffer);
}

/* Reading jumps about, so what comes down a pipe is kept in memory. */
static int seekable(int fd)
{
	struct stat info;

	if (fd < 0 || fstat(fd, &info) != 0 || !S_ISFIFO(info.st_mode))
		return fd;
	int copy = memfd_create("trace", MFD_CLOEXEC);

	while (copy >= 0 && splice(fd, NULL, copy, NULL, 1 << 20, 0) > 0)
		;
	close(fd);
	return copy;
}

static bool check_header(int fd, const char *path, uint32_t *version, struct failure *failure)
{
	struct file_header header;
	ssize_t size = fd < 0 ? -1 : pread(fd, &header, sizeof header, 0);

	if (size < 0)
		return failure_set(failure, "cannot read %s: %s", path, strerror(errno));
	if (!trace_recognise(&header, (size_t)size))
		return failure_set(failure, "%s is not a heaptrace trace%s", path,
		                   size ? "" : ": it is empty");
	if (size < (ssize_t)sizeof header)
		return failure_set(failure, "%s is cut short inside its header", path);
	if (header.version > TRACE_VERSION)
		return failure_set(failure,
		                   "%s has format version %" PRIu32
		                   ", from a newer heaptrace; this one reads up to version %d",
		                   path, header.version, TRACE_VERSION);
	if (header.crc32 != file_header_crc(&header))
		return failure_set(failure, "%s has a damaged header", path);
	*version = header.version;
	return true;
}

struct trace *trace_open(const char *path, struct failure *failure)
{
	int fd = seekable(open(path, O_RDONLY | O_CLOEXEC));
	uint32_t version = 0;

	if (!check_header(fd, path, &version, failure)) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	struct trace *trace = xcalloc(1, sizeof *trace);

	trace->fd = fd;
	trace->version = version;
	catalog_reader_init(&trace->contents);
	index_chunks(trace);
	return trace;
}

void trace_close(struct trace *trace)
{
	for (size_t i = 0; i < trace->chunks.count; i++)
		array_free(&trace->chunks.items[i].offsets);
	array_free(&trace->chunks);
	catalog_reader_free(&trace->contents);
	close(trace->fd);
	free(trace->damage);
	free(trace);
}

void trace_handle_secrets(struct trace *trace, bool keeps_secrets)
{
	struct trace_catalog *catalog = &trace->contents.catalog;

	if (trace->version > 1)
		return;
	for (size_t id = 1; id < catalog->processes.count; id++)
		catalog->processes.items[id].keeps_secrets = keeps_secrets;
	if (!keeps_secrets)
		catalog_reader_mask_commands(&trace->contents);
}

const struct trace_catalog *trace_catalog(const struct trace *trace)
{
	return &trace->contents.catalog;
}

const char *trace_damage(const struct trace *trace)
{
	return trace->damage;
}
