/*
 * One block per process can be watched: the pages that it shares with its guard bytes are
 * read-only, so that every write there faults, and can be let through and examined on its own.
 */
#pragma once

#include "shared/heap/block.h"
#include "shared/system/pages.h"

struct span;

/* `permit` is asked before a block is watched, with all of its pages. Until then, none is. */
void watch_start(bool (*permit)(struct range pages));
/* For a guarded span whose block has just been placed. */
void watch_begin(struct span *span);
/* As a block is freed. True if it was the watched one. */
bool watch_end(const struct span *span);

/* Whether the address lies in a page of the watched block, while that is live. */
bool watch_holds(const void *address);
/* Whether that page is one of those kept read-only. */
bool watch_protects(const void *address);
/* Writes are let through from the first of these calls to the second. They nest. */
void watch_open(void);
void watch_close(void);
/* Whether guard bytes in the range have changed, on a side that has not been reported. */
bool watch_is_damaged(struct range range);
/* Reports that damage as the doing of the innermost frame of `stack`. */
void watch_blame(uint32_t stack);
