/*
 * The other names by which a program reaches its allocator: mallocx, mi_free, __libc_malloc. They
 * are bound in place and not exported, since programs test whether they exist.
 */
#pragma once

/* Before the heap starts. If the program uses one that is not followed, it sets
 * `next_allocator.coverage_gap`. */
void allocator_aliases_start(void);
