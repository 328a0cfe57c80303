/* What the fuzz targets share. A broken promise aborts, which the fuzzer takes for a crash. */
#pragma once

#include "host/trace/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A descriptor for a file in memory that holds the data, at its start. */
int file_of(const uint8_t *data, size_t size);
/* Takes the trace through the analysis, the reports, the dumps and the replay's survey. */
void exercise_trace(struct trace *trace);
