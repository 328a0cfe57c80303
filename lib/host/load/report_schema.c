#include "host/load/report_schema.h"

#include "host/analysis/result.h"

#define FIELD(name, needs_scan)                                                                    \
	{                                                                                          \
#name, offsetof(struct summary, name), needs_scan                                  \
	}

const struct summary_field summary_fields[] = {
	FIELD(allocations, false),
	FIELD(frees, false),
	FIELD(allocated_bytes, false),
	FIELD(peak_bytes, false),
	FIELD(unfreed_blocks, false),
	FIELD(unfreed_bytes, false),
	FIELD(lost_blocks, true),
	FIELD(lost_bytes, true),
	FIELD(errors, false),
	FIELD(suppressed_blocks, false),
	FIELD(suppressed_bytes, false),
	FIELD(page_guarded, false),
	{ 0 },
};

const char *const footprint_part_keys[FOOTPRINT_PARTS] = {
	[FOOTPRINT_BLOCKS] = "block_bytes",
	[FOOTPRINT_SLACK] = "slack_bytes",
	[FOOTPRINT_OLDER_BLOCKS] = "older_block_bytes",
	[FOOTPRINT_MAPPINGS] = "mapped_bytes",
	[FOOTPRINT_FILES] = "file_bytes",
	[FOOTPRINT_STACKS_AND_GLOBALS] = "stack_and_global_bytes",
	[FOOTPRINT_HEAPTRACE] = "heaptrace_bytes",
};
