/*
 * The blocks of release mode, for the scan. The process keeps no table of them: the recorder has
 * seen every event, and hands the live ones back.
 */
#pragma once

#include "guest/core/log.h"
#include "guest/scan/block_list.h"
#include "guest/scan/proc.h"

/* Starts zeroed. */
struct system_blocks {
	struct block_set set;
	struct block_list list;
	/* The allocator's own memory, where freed chunks still hold their old pointers. */
	PAGE_ARRAY(struct range) arenas;
};

/* False without memory, or without a recorder. Free it in either case. */
bool system_blocks_fetch(struct system_blocks *blocks, struct log *log,
                         const struct mapping_list *mappings);
/* False if glibc has an arena that was not recognised, where freed chunks would hide leaks. */
bool system_blocks_know_all_arenas(const struct system_blocks *blocks,
                                   const struct mapping_list *mappings);
void system_blocks_free(struct system_blocks *blocks);
