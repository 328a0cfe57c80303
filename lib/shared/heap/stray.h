/* What an access outside the live blocks means, found out before it is made. */
#pragma once

#include "shared/heap/span.h"

/*
 * Describes the first invalid bytes of the range as an error, without a stack, about the block that
 * was most likely meant. False if all bytes are valid, or no block is anywhere near.
 */
bool heap_explain_access(struct range access, bool is_write, struct heap_error *error);
/* The access is accounted for: neither its damage nor its fault is to be reported as another. */
void heap_expect_access(struct range access, bool is_write);
