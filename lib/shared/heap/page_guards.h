/*
 * Blocks with a mapping to themselves: huge ones, and those with page guards. Once freed they are
 * inaccessible instead of filled, and wait in one quarantine for all threads.
 *
 *   [ guard pages ][ FD ... FD | caller's bytes | FD up to the alignment ][ guard pages ]
 */
#pragma once

#include "shared/heap/span.h"

/* A span whose slot 1 fits the request, or NULL. */
struct span *page_guards_create_span(const struct heap_request *request);

void page_guards_protect_freed(struct span *span);
/* Empties the quarantine, when address space has run out. */
void page_guards_unmap_freed(void);
/* Guarded pages that are in no span yet. Call with the slow lock held. */
struct range page_guards_reserve(void);
