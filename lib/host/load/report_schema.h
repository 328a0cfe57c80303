/* What the writer and the reader of JSON reports must agree on. See heaptrace-json(5). */
#pragma once

#include "host/trace/model.h"

#include <stdbool.h>
#include <stddef.h>

enum {
	REPORT_SCHEMA = 1
};

/* The numbers of a summary by their keys, ended by a NULL key. */
extern const struct summary_field {
	const char *key;
	size_t offset;
	bool needs_scan;
} summary_fields[];

/* The keys of a summary's "resident". */
extern const char *const footprint_part_keys[FOOTPRINT_PARTS];
