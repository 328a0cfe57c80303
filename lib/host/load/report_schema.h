/* What the writer and the reader of JSON reports must agree on. See heaptrace-json(5). */
#pragma once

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
