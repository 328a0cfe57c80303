/* Builds the catalog from its records. */
#pragma once

#include "host/trace/format.h"
#include "host/trace/model.h"

typedef void record_visitor(void *context, enum catalog_record kind, const uint8_t *bytes,
                            size_t size);

struct catalog_reader {
	struct trace_catalog catalog;
	ARRAY(const char *) names;
	ARRAY(uint16_t) stack_depths;
	ARRAY(char *) texts;   /* a buffer for each chunk, and each masked word */
	record_visitor *visit; /* or NULL; sees each valid record */
	void *context;
};

void catalog_reader_init(struct catalog_reader *reader);
void catalog_reader_free(struct catalog_reader *reader);
/* Needs VARINT_MAX readable bytes after the records. False at the first that is not valid. */
bool catalog_reader_add(struct catalog_reader *reader, const uint8_t *records, size_t size);
/* Masks the secrets in all commands, and drops the arguments of helpers. */
void catalog_reader_mask_commands(struct catalog_reader *reader);
