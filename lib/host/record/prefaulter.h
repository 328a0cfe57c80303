/*
 * Makes the huge page that a debug heap will use next resident, on a thread of its own, while the
 * program is still filling the one before. The first touch of such a page takes milliseconds in a
 * virtual machine, whose host has to find the memory too.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
struct prefaulter {
	bool was_asked, is_running;
	int requests[2]; /* a pipe */
	pthread_t thread;
};

/* Only a hint: it never waits, and changes no byte of the process. */
void prefaulter_add(struct prefaulter *prefaulter, uint32_t pid, uint64_t address);
void prefaulter_stop(struct prefaulter *prefaulter);
