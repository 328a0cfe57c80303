/*
 * The other names by which a program reaches its allocator: mallocx, mi_free, __libc_malloc. They
 * are bound in place and not exported, since programs test whether they exist.
 */
#pragma once

/* Before the heap starts. If the program uses one that is not followed, it ends debug mode. */
void allocator_aliases_start(void);
/* Says which one that was; else "". */
const char *allocator_calls_gap(void);
