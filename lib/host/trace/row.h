/* Any event as the same few columns, for dumps and for the public reader. */
#pragma once

#include "host/trace/reader.h"
#include "shared/base/describe.h"

/* An allocation, a free or a note. */
struct row {
	const struct trace_event *event;
	const struct trace_note *note; /* or NULL */
	const char *name;
	const char *call;          /* or NULL */
	uint64_t request, address; /* 0 for none */
	uint64_t size;
	bool has_size;
	uint32_t stack;
};

/* `blocks` are the cursor's. The row lasts as long as the batch. */
struct row row_at(const struct trace_batch *batch, size_t index, const struct block_table *blocks);
/* What the row's columns do not say, or an empty text. */
void row_detail(const struct row *row, char text[ERROR_TEXT_SIZE]);
