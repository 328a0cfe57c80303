/* Not libarchive: loading it, with libxml2 and ICU behind it, would slow every command's start. */
#include "host/import/unpack.h"

#include "host/util/memory.h"

#include <errno.h>
#include <stdint.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum {
	INPUT_SIZE = 192 << 10, /* holds the longest zip header */
	GZIP_WINDOW = 16 + MAX_WBITS,
	ZIP_HEADER_SIZE = 30,
	ZIP_DEFLATED = 8
};

enum packing {
	PACKING_UNSEEN,
	PACKING_NONE,
	PACKING_GZIP,
	PACKING_ZIP,
	PACKING_ZSTD
};

struct unpacker {
	int fd;
	enum packing packing;
	bool is_inside; /* a compressed stream */
	z_stream zlib;
	ZSTD_DCtx *zstd;
	size_t at, end;
	uint8_t input[INPUT_SIZE];
};

struct unpacker *unpacker_open(int fd)
{
	struct unpacker *unpacker = xcalloc(1, sizeof *unpacker);

	unpacker->fd = fd;
	return unpacker;
}

void unpacker_close(struct unpacker *unpacker)
{
	inflateEnd(&unpacker->zlib);
	ZSTD_freeDCtx(unpacker->zstd);
	free(unpacker);
}

bool unpacker_was_cut(const struct unpacker *unpacker)
{
	return unpacker->is_inside;
}

static bool refill(struct unpacker *unpacker, struct failure *failure)
{
	ssize_t size = 1;

	unpacker->at = unpacker->end = 0;
	while (unpacker->end < INPUT_SIZE && size > 0) {
		size = TEMP_FAILURE_RETRY(read(unpacker->fd, unpacker->input + unpacker->end,
		                               INPUT_SIZE - unpacker->end));
		unpacker->end += (size_t)MAX(size, 0);
	}
	return size >= 0 || failure_set(failure, "%s", strerror(errno));
}

static unsigned number_at(const struct unpacker *unpacker, size_t offset)
{
	return unpacker->input[offset] | (unsigned)unpacker->input[offset + 1] << 8;
}

static bool skip_zip_header(struct unpacker *unpacker, struct failure *failure)
{
	bool is_encrypted = number_at(unpacker, 6) & 1;

	unpacker->at = ZIP_HEADER_SIZE + number_at(unpacker, 26) + number_at(unpacker, 28);
	if (unpacker->at > unpacker->end || is_encrypted || number_at(unpacker, 8) != ZIP_DEFLATED)
		return failure_set(failure,
		                   "this zip does not begin with a deflated file; unzip it first");
	return true;
}

/* pzstd begins with a skippable frame, which has any of 16 magic numbers. */
static bool is_zstd(const struct unpacker *unpacker)
{
	uint32_t magic = number_at(unpacker, 0) | number_at(unpacker, 2) << 16;

	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool recognise(struct unpacker *unpacker, struct failure *failure)
{
	unpacker->packing = PACKING_NONE;
	if (memcmp(unpacker->input, "\x1F\x8B", 2) == 0) {
		unpacker->packing = PACKING_GZIP;
		inflateInit2(&unpacker->zlib, GZIP_WINDOW);
	} else if (is_zstd(unpacker)) {
		unpacker->packing = PACKING_ZSTD;
		unpacker->zstd = ZSTD_createDCtx();
		/* For zstd --long. Only as much of the window is touched as the log fills. */
		ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax,
		                       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	} else if (memcmp(unpacker->input, "PK\3\4", 4) == 0) {
		unpacker->packing = PACKING_ZIP;
		unpacker->is_inside = true;
		inflateInit2(&unpacker->zlib, -MAX_WBITS);
		return skip_zip_header(unpacker, failure);
	}
	return true;
}

static bool step_zlib(struct unpacker *unpacker, ZSTD_outBuffer *out, struct failure *failure)
{
	z_stream *zlib = &unpacker->zlib;

	zlib->next_in = unpacker->input + unpacker->at;
	zlib->avail_in = (uInt)(unpacker->end - unpacker->at);
	zlib->next_out = out->dst;
	zlib->avail_out = (uInt)out->size;
	int status = inflate(zlib, Z_NO_FLUSH);

	unpacker->at = unpacker->end - zlib->avail_in;
	out->pos = out->size - zlib->avail_out;
	if (status == Z_STREAM_END)
		inflateReset(zlib);
	if (status != Z_BUF_ERROR)
		unpacker->is_inside = status != Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
	       failure_set(failure, "the compressed data is damaged (%s)",
	                   zlib->msg ? zlib->msg : zError(status));
}

static bool step_zstd(struct unpacker *unpacker, ZSTD_outBuffer *out, struct failure *failure)
{
	ZSTD_inBuffer in = { unpacker->input, unpacker->end, unpacker->at };
	size_t status = ZSTD_decompressStream(unpacker->zstd, out, &in);

	if (in.pos > unpacker->at || out->pos)
		unpacker->is_inside = status != 0;
	unpacker->at = in.pos;
	return !ZSTD_isError(status) || failure_set(failure, "the compressed data is damaged (%s)",
	                                            ZSTD_getErrorName(status));
}

/* After a zip's first file come a few bytes of its sizes, then the next file or the directory. */
static bool check_zip_end(const struct unpacker *unpacker, struct failure *failure)
{
	return !memmem(unpacker->input + unpacker->at,
	               MIN(unpacker->end - unpacker->at, (size_t)28), "PK\3\4", 4) ||
	       failure_set(failure, "this zip holds several files; unzip it first");
}

static bool step(struct unpacker *unpacker, ZSTD_outBuffer *out, struct failure *failure)
{
	if (unpacker->packing == PACKING_ZSTD)
		return step_zstd(unpacker, out, failure);
	if (unpacker->packing != PACKING_NONE)
		return step_zlib(unpacker, out, failure);
	out->pos = MIN(out->size, unpacker->end - unpacker->at);
	memcpy(out->dst, unpacker->input + unpacker->at, out->pos);
	unpacker->at += out->pos;
	return true;
}

ssize_t unpacker_read(struct unpacker *unpacker, char *data, size_t size, struct failure *failure)
{
	ZSTD_outBuffer out = { .size = size };

	out.dst = data;
	do {
		if (unpacker->packing == PACKING_ZIP && !unpacker->is_inside)
			return check_zip_end(unpacker, failure) ? 0 : -1;
		if (unpacker->at == unpacker->end && !refill(unpacker, failure))
			return -1;
		if (unpacker->packing == PACKING_UNSEEN && !recognise(unpacker, failure))
			return -1;
		if (!step(unpacker, &out, failure))
			return -1;
	} while (!out.pos && unpacker->end);
	return (ssize_t)out.pos;
}
