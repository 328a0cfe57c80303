/* Reads JSON reports and baselines back. A failure's message names `path`. */
#pragma once

#include "host/analysis/gate/baseline.h"
#include "host/analysis/gate/suppressions.h"
#include "host/json/json_reader.h"

/* A report or a baseline of a known schema, for the caller to put; or NULL. */
struct json_object *json_read_report_file(const char *path, struct failure *failure);
bool json_is_baseline(struct json_object *root);

/*
 * Adds a report's findings, less those that `suppressions` (or NULL) match. Its gates are not kept.
 */
bool json_read_report(struct json_object *root, const char *path,
                      const struct suppressions *suppressions, struct result *result,
                      struct failure *failure);
bool json_read_baseline(struct json_object *root, const char *path, struct baseline *baseline,
                        struct failure *failure);
