/* Finds out what happened to a block whose guards or fill have changed, and reports it once. */
#pragma once

#include "shared/heap/span.h"

void damage_set_handler(heap_error_handler *handler);
/* Passes any heap error to that handler. */
void heap_report(const struct heap_error *error);

/* An error about this block, without the particulars. */
struct heap_error error_about(const struct span *span, uint32_t slot, enum error_kind kind,
                              enum error_moment moment, uint32_t stack);

/*
 * Checks a live block's guards, or a freed block's fill. `call` matters only at MOMENT_FREE.
 * Returns whether it is damaged, even if that was reported before.
 */
bool damage_check(struct span *span, uint32_t slot, enum error_moment moment, uint32_t stack,
                  enum heap_call call);
/* Returns how many of its blocks are damaged. */
size_t damage_check_span(struct span *span, enum error_moment moment, uint32_t stack);

/* The first byte in the range that is not `value`, or NULL. */
char *first_byte_not(char *start, char *end, uint8_t value);
