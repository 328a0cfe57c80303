/*
 * Remembers, by the address of each return address on a stack, where its copy goes on. Unlike the
 * lookup table, it is as close together in the processor's caches as the stack itself.
 *
 * An entry is two words: the copy's address, and the sum of that and the original's. So an entry
 * that another thread or coroutine has overwritten, even in part, is merely a miss.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct return_cache {
	uint32_t address; /* below 2 GiB, so that an instruction can hold it */
	uint32_t mask;    /* for a stack's address */
};

extern struct return_cache return_cache;

bool return_cache_start(void);
void return_cache_clear(void);

enum {
	/* How far below the return address a call's landing has the stack pointer, which it goes
	 * by. */
	LANDING_DEPTH = 24
};

/* What a landing does, for a call that has gone through the gate instead. */
static inline void return_cache_fill(const uintptr_t *return_slot)
{
	uintptr_t *entry =
		(uintptr_t *)(return_cache.address +
	                      (((uintptr_t)return_slot - LANDING_DEPTH) & return_cache.mask));

	entry[0] = return_slot[-1];
	entry[1] = return_slot[-1] + return_slot[0];
}
