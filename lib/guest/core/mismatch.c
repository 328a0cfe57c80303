#include "guest/core/mismatch.h"

#include "guest/core/errors.h"

static void report(const struct heap_block *block, struct heap_error error)
{
	error.kind = ERROR_MISMATCHED_FREE;
	error.request = block->request;
	error.address = block->address;
	error.size = block->size;
	error.stack = block->stack;
	error.allocated_by = block->call;
	error.region = REGION_HEAP;
	errors_report(&error);
}

void *mismatch_check_deletion(struct thread *thread, struct call_site site, void *pointer,
                              struct deletion told)
{
	struct heap_block block;

	if (!heap_find(pointer, &block) || !block.is_live ||
	    call_family(block.call) != call_family(told.call))
		return pointer;
	size_t offset = (uintptr_t)pointer - block.address;
	bool is_wrong_size = told.size != SIZE_UNTOLD && told.size != block.size;
	/* A base class need not come first in its object. */
	bool is_part = told.call == CALL_DELETE && told.size < block.size &&
	               offset <= block.size - told.size;

	if (offset ? !is_part
	           : !is_wrong_size && told.alignment_log2 == heap_alignment_log2(pointer))
		return pointer;
	report(&block, (struct heap_error){ .moment = MOMENT_FREE,
	                                    .released_by = told.call,
	                                    .offset = (int64_t)offset,
	                                    .length = is_wrong_size ? told.size : 0,
	                                    .detected_stack = thread_stack(thread, site).stack });
	return (void *)block.address;
}

struct crash {
	const uintptr_t *registers;
	uint32_t stack;
	bool is_explained;
};

/*
 * delete[] takes the guard before the object for the count of elements, and destroys the last one
 * first. So it crashes before it calls us, with that element's address in a register.
 */
static void check_block(const struct heap_block *block, void *context)
{
	const uint64_t count = GUARD_BYTE * (UINT64_MAX / UINT8_MAX);
	uintptr_t end = block->address + count * block->size;
	struct crash *crash = context;

	if (call_family(block->call) != FAMILY_NEW || !block->size)
		return;
	for (size_t i = 0; i < SAVED_INTEGERS && !crash->is_explained; i++) {
		crash->is_explained = end - crash->registers[i] <= block->size;
		if (crash->is_explained)
			report(block, (struct heap_error){ .moment = MOMENT_FREE,
			                                   .released_by = CALL_DELETE_ARRAY,
			                                   .detected_stack = crash->stack });
	}
}

void mismatch_check_crash(const uintptr_t registers[SAVED_INTEGERS], uint32_t stack)
{
	heap_walk(check_block, &(struct crash){ registers, stack, false });
}
