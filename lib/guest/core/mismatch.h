/* The mismatched frees that the families of the two calls do not settle. Call inside the runtime.
 */
#pragma once

#include "guest/core/thread.h"

#define SIZE_UNTOLD SIZE_MAX

/* What an operator delete is told of its block. */
struct deletion {
	size_t size;
	uint8_t call;           /* enum heap_call */
	uint8_t alignment_log2; /* 0 unless it is more than every block has */
};

/* Reports it if that is not true of the block. Returns the pointer to free. */
void *mismatch_check_deletion(struct thread *thread, struct call_site site, void *pointer,
                              struct deletion told);
/* Reports it if a crash with these registers is from delete[] of one object. Needs a stopped world.
 */
void mismatch_check_crash(const uintptr_t registers[SAVED_INTEGERS], uint32_t stack);
