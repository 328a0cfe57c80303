/*
 * Groups a graph's blocks by call site, as a profile would. Paths of whole stacks would be too many
 * to store, and the site of a recursive parser would be split among thousands of them.
 */
#pragma once

#include "host/holders/block_graph.h"
#include "host/holders/code_place.h"
#include "host/trace/writer.h"

/* By the trace's ID of each frame. */
typedef ARRAY(struct code_place) place_array;

/* Replaces each block's stack by the first of those that have its call site. */
void blocks_group_by_site(struct block_graph *graph, struct trace_writer *writer,
                          const place_array *frames, const char *working_folder);
