/* Who keeps each block alive: from a scan's graph to the paths that the trace stores. */
#pragma once

#include "host/holders/block_graph.h"
#include "host/holders/roots.h"
#include "host/trace/model.h"

/*
 * In the graph, which must be finished and is used up, each entry of `root_words` has been replaced
 * by its root's number, and each stack by one that stands for its call site. Fills in the totals
 * and paths of `holders`, for holders_free().
 */
void retention_find(struct block_graph *graph, const root_array *roots,
                    struct trace_holders *holders);
