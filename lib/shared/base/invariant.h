/*
 * Assertions of what the code relies on. They are compiled only into the checked build
 * (SANITIZE=1), and cost the normal one nothing. libc's assert() would allocate as it fails.
 */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HEAPTRACE_CHECKED
#define INVARIANTS_ARE_CHECKED 1
#else
#define INVARIANTS_ARE_CHECKED 0
#endif

#define INVARIANT_TEXT(line) #line
#define INVARIANT_PLACE(line) __FILE__ ":" INVARIANT_TEXT(line)

static inline _Noreturn void invariant_failed(const char *message)
{
	(void)!write(STDERR_FILENO, message, strlen(message));
	abort();
}

#define invariant(condition)                                                                       \
	(!INVARIANTS_ARE_CHECKED || (condition)                                                    \
	         ? (void)0                                                                         \
	         : invariant_failed("heaptrace: " INVARIANT_PLACE(                                 \
			   __LINE__) ": invariant broken: " #condition "\n"))
