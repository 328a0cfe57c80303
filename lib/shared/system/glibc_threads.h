/* What is known of glibc's thread descriptor, struct pthread, which lies at the top of a stack. */
#pragma once

#include "shared/system/pages.h"

/* Offsets in the descriptor, most of which glibc publishes for debuggers. */
struct glibc_thread_layout {
	size_t size; /* 0 if this glibc's descriptor is not as expected */
	size_t list, state, keys, priority, tls_table, stack;
};

/*
 * `find` gives the address of one of glibc's symbols, or NULL. What it says is checked against the
 * descriptor of the first thread, which is what pthread_self() gives there.
 */
struct glibc_thread_layout glibc_thread_layout(const void *(*find)(const char *name, void *context),
                                               void *context, uintptr_t first_descriptor);

/* A thread that glibc has started, running or ended, and whose stack is still glibc's. */
struct glibc_thread {
	uintptr_t descriptor;
	struct range stack;
	struct range result;    /* empty once the thread has been joined, or has ended detached */
	struct range tls_table; /* the pointer to it, which is kept for the stack's next thread */
};

/* Finds the lowest in the range, which must be readable, and moves the range's start past it. */
bool glibc_next_thread(struct range *range, const struct glibc_thread_layout *layout,
                       struct glibc_thread *thread);
