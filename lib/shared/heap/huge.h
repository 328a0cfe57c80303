/*
 * Blocks too big for a size class. Faulting their pages in costs far more than all else, so pages
 * are moved from block to block rather than dropped or copied.
 */
#pragma once

#include "shared/heap/span.h"

/* A span whose slot 1 fits the request, or NULL. */
struct span *huge_span(const struct heap_request *request);
/* Keeps a freed block's pages for the next. These two with the slow lock held. */
void huge_save_pages(const struct span *freed);
void huge_drop_pages(void);

/* For a realloc that moves: gives a new block the first bytes of an old one, which may lose them.
 */
void heap_move_bytes(void *to, void *from, size_t size);
