/* What a program may ask its allocator about sizes and blocks, answered for the debug heap. */
#pragma once

/* In debug mode, where the program's allocator is not glibc's. */
void allocator_queries_start(void);
