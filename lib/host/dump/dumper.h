/* What a format is given, and the buffer that it fills. printf would be most of a dump's time. */
#pragma once

#include "host/stacks/trace_stacks.h"
#include "host/trace/reader.h"
#include "host/trace/row.h"
#include "shared/base/compiler.h"

#include <stdio.h>

/* Catalog IDs as the dump numbers them: in order of first use, and 0 until then. */
struct renumbering {
	uint32_t *numbers;
	uint32_t count;
};

struct dumper {
	FILE *out;
	struct trace *trace;
	const struct trace_catalog *catalog;
	const struct dump_format *format;
	uint32_t process_id;
	const struct trace_process *process;
	ARRAY(char) text;
	struct stack_pool pool;
	struct trace_stacks stacks;
	const char **locations;           /* by stack */
	struct id_map locations_by_frame; /* owns them */
	struct renumbering stack_numbers, frame_numbers;
};

struct dump_format {
	const char *heading;
	/* A frame's function, file and line as they stand in a row. `frame` may be NULL. */
	char *(*format_location)(const struct frame *frame);
	void (*put_row)(struct dumper *dumper, const struct row *row);
	/* These two may be NULL. */
	void (*begin_process)(struct dumper *dumper);
	void (*end_process)(struct dumper *dumper);
};

/* The stack's site, as the format writes it. Each is formatted only once. */
const char *dumper_location(struct dumper *dumper, uint32_t stack);

static ALWAYS_INLINE void put_bytes(struct dumper *dumper, const char *bytes, size_t size)
{
	if (unlikely(dumper->text.count + size > dumper->text.capacity))
		array_reserve(&dumper->text, dumper->text.count + size);
	memcpy(dumper->text.items + dumper->text.count, bytes, size);
	dumper->text.count += size;
}

static ALWAYS_INLINE void put_text(struct dumper *dumper, const char *text)
{
	put_bytes(dumper, text, strlen(text));
}

/* Both are padded with spaces on the left, to a `width` of at most 20. */
void put_decimal(struct dumper *dumper, uint64_t value, size_t width);
void put_address(struct dumper *dumper, uint64_t value, size_t width);
