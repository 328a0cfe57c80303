/* A replay beside the report of its trace, as text or JSON. */
#pragma once

#include "host/replay/replay.h"
#include "host/report/formats.h"

struct replay_view {
	const struct trace_catalog *catalog;
	const struct replay_options *options;
	const struct replay *replay;
	struct result result;
	/*
	 * By finding: for each run, the least enum error_outcome among the errors that were tried.
	 */
	struct id_map outcome_rows;
	ARRAY(uint8_t) outcomes;
	uint32_t process;
	uint64_t errors_seen; /* of that process */
};

/* For analysis_options.on_error, with the view as its context. */
void replay_view_add_error(void *context, uint32_t process, const struct heap_error *error,
                           struct finding *finding);
void replay_view_free(struct replay_view *view);

void write_replay_text(FILE *out, struct replay_view *view, const struct report_style *style);
void write_replay_json(FILE *out, struct replay_view *view);
