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

/*
 * For a SIGSEGV handler: if `address` lies in a page guard, reports the access, opens the page so
 * that the instruction can run again, and returns true.
 */
bool heap_fault(const void *address, bool is_write, uint32_t stack);
/*
 * The same for a fault in a check, which reads the byte that the program is about to use: reports
 * nothing, and fills the page with guard or freed bytes for the check to find.
 */
bool heap_open_page_guard(const void *address);
/* The access has been reported, so that its fault, if it has one, is not. */
void page_guards_expect_fault(struct span *span, struct range access, bool is_write);

/* Whether a buffer begins in or beside a block with page guards, and takes in one of them. */
bool heap_reaches_page_guard(const void *buffer, size_t size);

/* How many blocks have had a page guard. */
uint64_t heap_page_guarded(void);

/* For a child of fork, which counts its own. */
void heap_restart_page_guard_count(void);
