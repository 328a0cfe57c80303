/* Opens a trace, and checks and indexes its chunks. */
#include "host/trace/reader.h"

#include "host/trace/output_file.h"
#include "host/trace/reader_private.h"
#include "host/trace/totals.h"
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

enum {
	OPEN_TRIES = 8
};

struct process_chunks {
	ARRAY(uint64_t) offsets[PART_COUNT];
};

struct trace {
	int fd;
	uint32_t version;
	uint64_t size;
	struct catalog_reader contents;
	struct chunk_places chunks;
	ARRAY(struct process_chunks) processes;
	char *folding;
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

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	return pread(fd, data, size, (off_t)offset) == (ssize_t)size;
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

static enum chunk_status read_chunk(int fd, uint64_t file_size, uint64_t offset,
                                    struct chunk_buffer *buffer)
{
	struct chunk_header *header = &buffer->header;

	buffer->offset = offset;
	if (!read_at(fd, header, sizeof *header, offset))
		return CHUNK_CUT;
	if (!sizes_are_sound(header))
		return CHUNK_DAMAGED;
	if (offset + chunk_size(header) > file_size)
		return CHUNK_CUT;
	array_reserve(&buffer->stored, chunk_size(header));
	uint8_t *payload = mempcpy(buffer->stored.items, header, sizeof *header);

	return read_at(fd, payload, header->size, offset + sizeof *header) ? CHUNK_SOUND
	                                                                   : CHUNK_CUT;
}

static bool has_right_checksum(const struct chunk_buffer *buffer)
{
	return buffer->header.crc32 ==
	       chunk_crc(&buffer->header, buffer->stored.items + sizeof buffer->header);
}

struct chunk_header *chunk_read_packed(int fd, uint64_t file_size, uint64_t offset,
                                       struct chunk_buffer *buffer)
{
	return read_chunk(fd, file_size, offset, buffer) == CHUNK_SOUND &&
	                       has_right_checksum(buffer)
	               ? (struct chunk_header *)buffer->stored.items
	               : NULL;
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
	const uint8_t *in = buffer->stored.items + sizeof buffer->header;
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

bool reader_load(struct trace *trace, uint32_t process, enum process_part part, size_t index,
                 size_t slack, struct chunk_buffer *buffer)
{
	if (process >= trace->processes.count ||
	    index >= trace->processes.items[process].offsets[part].count)
		return false;
	uint64_t offset = trace->processes.items[process].offsets[part].items[index];

	if (read_chunk(trace->fd, trace->size, offset, buffer) == CHUNK_SOUND &&
	    unpack(buffer, slack))
		return true;
	reader_mark_damage(trace, offset);
	return false;
}

const struct chunk_places *reader_chunks(const struct trace *trace)
{
	return &trace->chunks;
}

static bool index_chunk(struct trace *trace, const struct chunk_buffer *buffer,
                        enum process_part part)
{
	const struct chunk_header *header = &buffer->header;
	struct trace_catalog *catalog = &trace->contents.catalog;

	if (!header->process || header->process >= catalog->processes.count)
		return false;
	struct trace_process *process = &catalog->processes.items[header->process];
	bool is_folded = header->type == CHUNK_FOLDED_EVENTS || header->type == CHUNK_TALLY;

	if (is_folded && !process->digests[DIGEST_FOLDED].is_present)
		return false;
	while (trace->processes.count <= header->process)
		array_push(&trace->processes, (struct process_chunks){ 0 });
	array_push(&trace->processes.items[header->process].offsets[part], buffer->offset);
	array_push(&trace->chunks, (struct chunk_place){ buffer->offset, chunk_size(header),
	                                                 header->type, header->process });
	if (part != PART_EVENTS)
		return true;
	process->event_count += is_folded ? 0 : header->event_count;
	process->error_count += header->error_count;
	return true;
}

static bool accept_chunk(struct trace *trace, struct chunk_buffer *buffer, uint32_t sequence)
{
	const struct chunk_header *header = &buffer->header;

	if (header->sequence != sequence || !has_right_checksum(buffer))
		return false;
	if (header->type == CHUNK_EVENTS || header->type == CHUNK_OLD_EVENTS ||
	    header->type == CHUNK_FOLDED_EVENTS)
		return index_chunk(trace, buffer, PART_EVENTS);
	if (header->type == CHUNK_VERDICT_EVENTS)
		return index_chunk(trace, buffer, PART_VERDICT);
	if (header->type == CHUNK_TALLY)
		return index_chunk(trace, buffer, PART_TALLY);
	if (header->type == CHUNK_END)
		return buffer->offset + chunk_size(header) == trace->size;
	if (header->type > CHUNK_END) /* a later release has added it */
		return true;
	if (header->type != CHUNK_CATALOG || !unpack(buffer, VARINT_MAX))
		return false;
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (header->columns[i].raw &&
		    !catalog_reader_add(&trace->contents, buffer->start[i], header->columns[i].raw))
			return false;
	return true;
}

static void index_chunks(struct trace *trace, bool being_written, bool expects_end)
{
	struct chunk_buffer buffer = { 0 };
	uint64_t offset = sizeof(struct file_header);

	for (uint32_t sequence = 0; !trace->damage && buffer.header.type != CHUNK_END &&
	                            (expects_end || offset < trace->size);
	     sequence++) {
		enum chunk_status status = read_chunk(trace->fd, trace->size, offset, &buffer);

		if (status == CHUNK_CUT)
			mark_cut(trace, offset, being_written);
		else if (status == CHUNK_DAMAGED || !accept_chunk(trace, &buffer, sequence))
			reader_mark_damage(trace, offset);
		offset += chunk_size(&buffer.header);
	}
	chunk_buffer_free(&buffer);
}

static void describe_folding(struct trace *trace)
{
	const struct trace_catalog *catalog = &trace->contents.catalog;
	uint64_t events = 0;
	uint64_t time_us = 0;
	bool is_folded = false;

	for (size_t id = 1; id < catalog->processes.count; id++) {
		const struct trace_digest *folded =
			&catalog->processes.items[id].digests[DIGEST_FOLDED];

		is_folded |= folded->is_present;
		events += totals_events(&folded->totals);
		time_us = MAX(time_us, folded->time_us);
	}
	if (is_folded)
		trace->folding =
			xasprintf("The trace lacks %" PRIu64
		                  " events of its first %.3f s, which --max-trace-size folded into "
		                  "totals; record with a larger size or none to keep them.",
		                  events, (double)time_us / 1e6);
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

/* A recorder with a size limit may replace the file, and unlock this one, while we open it. */
static int open_current(const char *path, bool *being_written)
{
	for (int tries = OPEN_TRIES;; tries--) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);
		struct stat info;

		*being_written = fd >= 0 && file_is_being_written(fd);
		if (*being_written || fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) ||
		    file_is_still_named(fd, path) || !tries)
			return fd;
		close(fd);
	}
}

static struct trace *new_trace(int fd, uint32_t version, uint64_t size)
{
	struct trace *trace = xmalloc(sizeof *trace);

	*trace = (struct trace){ .fd = fd, .version = version, .size = size };
	catalog_reader_init(&trace->contents);
	return trace;
}

struct trace *trace_open(const char *path, struct failure *failure)
{
	/* Asked before the size is taken, so that a recording which ends now is not called cut. */
	bool being_written;
	int fd = seekable(open_current(path, &being_written));
	uint32_t version = 0;

	if (!check_header(fd, path, &version, failure)) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	struct trace *trace = new_trace(fd, version, (uint64_t)lseek(fd, 0, SEEK_END));

	index_chunks(trace, being_written, true);
	describe_folding(trace);
	return trace;
}

struct trace *reader_open_written(const struct chunk_file *file, record_visitor *visit,
                                  void *context)
{
	struct trace *trace =
		new_trace(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), TRACE_VERSION, file->size);

	trace->contents.visit = visit;
	trace->contents.context = context;
	index_chunks(trace, true, false);
	return trace;
}

void trace_close(struct trace *trace)
{
	for (size_t i = 0; i < trace->processes.count; i++)
		for (int part = 0; part < PART_COUNT; part++)
			array_free(&trace->processes.items[i].offsets[part]);
	array_free(&trace->processes);
	array_free(&trace->chunks);
	free(trace->folding);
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

const char *trace_folding(const struct trace *trace)
{
	return trace->folding;
}

const char *trace_missing_events(const struct trace *trace)
{
	return trace->damage ? trace->damage : trace->folding;
}
