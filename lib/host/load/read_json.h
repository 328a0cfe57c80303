/* Reads JSON reports and baselines back. A failure's message names `path`. */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/analysis/gate/suppressions.h"
#include "host/json/json_file.h"

/* A report or a baseline of a known schema. Close the file also after a failure. */
bool json_open_report(struct json_file *file, const char *path, struct failure *failure);
bool json_is_baseline(const struct json_file *file);

/*
 * Adds a report's findings, less those that `suppressions` (or NULL) match. Its gates are not kept.
 * One of release 0.1, which masked nothing, is masked unless `keeps_secrets`.
 */
bool json_read_report(struct json_file *file, const struct suppressions *suppressions,
                      bool keeps_secrets, struct result *result, struct failure *failure);
bool json_read_baseline(struct json_file *file, struct baseline *baseline, struct failure *failure);
