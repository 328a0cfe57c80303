#include "runtime/errors.h"

#include "runtime/dynamic.h"
#include "runtime/thread.h"

#include <stdlib.h>

enum {
	/* The program waits for so many errors to be shown, and then no longer. */
	AWAITED_ERRORS = 100,
	USUAL_STACK_BYTES = 8 << 20
};

extern void *__libc_stack_end;

static _Atomic uint64_t error_count;
static bool is_aborting, abort_is_postponed;

static enum pointer_region region_of(const void *pointer)
{
	uintptr_t address = (uintptr_t)pointer;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uintptr_t main_top = (uintptr_t)__libc_stack_end;
	/* Other threads have their descriptor on top of their stack. */
	uintptr_t top = main_top - here < USUAL_STACK_BYTES ? main_top : cpu_thread_pointer();

	if (dynamic_module_of(pointer))
		return REGION_STATIC;
	if (main_top - address < USUAL_STACK_BYTES ||
	    (top - here < USUAL_STACK_BYTES && address > here && address < top))
		return REGION_STACK;
	return REGION_UNKNOWN;
}

bool is_stack_or_static(const void *pointer)
{
	return region_of(pointer) != REGION_UNKNOWN;
}

void errors_report(const struct heap_error *error)
{
	struct log *log = thread_current()->log;
	struct heap_error placed = *error;

	if (placed.kind == ERROR_INVALID_FREE && placed.region == REGION_UNKNOWN)
		placed.region = region_of((const void *)placed.address);
	log_message(log, MESSAGE_ERROR, &placed, sizeof placed, NULL);
	if (++error_count <= AWAITED_ERRORS)
		log_sync(log);
	if (!runtime.options.abort_on_error || placed.kind == ERROR_CRASH)
		return;
	is_aborting = true;
	if (!abort_is_postponed)
		abort();
}

bool errors_are_aborting(void)
{
	return is_aborting;
}

void errors_postpone_abort(void)
{
	abort_is_postponed = true;
}

bool errors_allow_abort(void)
{
	abort_is_postponed = false;
	return is_aborting;
}
