/*
 * Blocks with a span to themselves, in no cache: those too big for a size class, and big ones
 * beyond the caches' budget. Faulting their pages in costs far more than all else, so the pages
 * that the program leaves alone stay untouched, and the others pass from block to block.
 */
#pragma once

#include "shared/heap/span.h"

/* A span whose slot 1 fits the request, or NULL. */
struct span *huge_span(const struct heap_request *request);
/* The same with a slot of that class, so that a cache can take it over. */
struct span *huge_span_of_class(unsigned size_class);
/* A guess at whether most of its block's pages are in memory. */
bool huge_is_well_used(const struct span *span);
/*
 * A program may take one big buffer after another and use little of each. These learn that from the
 * blocks as they are freed, by size class, with 0 for the biggest.
 */
void huge_note_use(const struct span *freed);
bool huge_fill_is_wasted(unsigned size_class);
/* Keeps a freed block's pages for the next. These two with the slow lock held. */
void huge_save_pages(const struct span *freed);
void huge_drop_pages(void);

/* For a realloc that moves: gives a new block the first bytes of an old one, which may lose them.
 */
void heap_move_bytes(void *to, void *from, size_t size);
