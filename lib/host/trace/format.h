/*
 * The file's framing; heaptrace-trace(5) describes all of the format.
 *
 *   [ file header ][ chunk header | column | column ... | padding ][ chunk ] ... [ end chunk ]
 */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define TRACE_MAGIC "\x89HEAPTR\n"

enum {
	TRACE_VERSION = 2,
	COLUMN_MAX_SIZE = 8 << 20,
	/* A chunk is padded to this ratio, so that a small file cannot claim huge memory. */
	CHUNK_MAX_RATIO = 128
};

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t crc32; /* of the fields above */
};

enum chunk_type {
	CHUNK_CATALOG = 1,
	CHUNK_OLD_EVENTS, /* in the code of version 1, which is only read */
	CHUNK_END,
	CHUNK_EVENTS,
	CHUNK_VERDICT_EVENTS, /* those that belong to a digest of that kind */
	CHUNK_FOLDED_EVENTS,
	CHUNK_TALLY
};

/*
 * Each kind of field is stored in a column of its own, which compresses far better than whole
 * events. A catalog chunk has its records in them by kind, and a tally uses only the first.
 */
enum column {
	COLUMN_CALLS,
	COLUMN_FREED,
	COLUMN_ADDRESSES,
	COLUMN_TAILS, /* all but the first byte of each number in those two */
	COLUMN_OLD_THREADS = COLUMN_TAILS,
	COLUMN_RARE,
	COLUMN_COUNT
};

struct chunk_header {
	uint32_t crc32; /* of all that follows in the chunk */
	uint32_t size;  /* of the columns and the padding */
	uint32_t sequence;
	uint32_t type;
	uint32_t process;
	uint32_t event_count, error_count;
	struct {
		uint32_t raw, stored;
	} columns[COLUMN_COUNT];
};

enum catalog_record {
	RECORD_MODULE = 1,
	RECORD_SOURCE,
	RECORD_FRAME,
	RECORD_STACK,
	RECORD_LOCATIONS,
	RECORD_PROCESS,
	RECORD_ARGUMENT,
	RECORD_LOADED,
	RECORD_GAP,
	RECORD_SUPPRESSIONS,
	RECORD_ENDING,
	RECORD_NAME,
	/* From here on a record's size follows its kind, so a reader can skip what it does not
	 * know. */
	RECORD_FIRST_SIZED,
	RECORD_ACCESSES = RECORD_FIRST_SIZED,
	RECORD_UNCHECKED,
	RECORD_KEEPS_SECRETS,
	RECORD_OWN_SIGNAL,
	RECORD_REAPED,
	RECORD_TEST,
	RECORD_LABEL,
	RECORD_STATEMENTS,
	RECORD_HOLDERS,
	RECORD_HOLDER,
	RECORD_FOOTPRINT = 24,
	RECORD_MAPPING_TOTALS,
	RECORD_FOOTPRINT_POINT,
	RECORD_DIGEST = 30,
	RECORD_TEST_RUNS,
	RECORD_DEBUG_PROBLEM
};

static_assert(sizeof(struct file_header) == 16, "stored as it is");
static_assert(sizeof(struct chunk_header) == 68, "stored as it is");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "traces are little-endian");

/* Whether a file that starts with these bytes is, or is the beginning of, a trace. */
static inline bool trace_recognise(const void *start, size_t size)
{
	return size && memcmp(start, TRACE_MAGIC, MIN(size, sizeof TRACE_MAGIC - 1)) == 0;
}
