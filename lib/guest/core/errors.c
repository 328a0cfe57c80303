#include "guest/core/errors.h"

#include "guest/core/observer.h"
#include "guest/core/print.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "shared/system/glibc.h"

#include <stdlib.h>

enum {
	/*
	 * The program waits until the recorder has printed each of its first errors, so that they
	 * appear in order with its own output. After this many it no longer waits.
	 */
	AWAITED_ERRORS = 100,
	USUAL_STACK_BYTES = 8 << 20
};

static _Atomic uint64_t error_count;
static bool is_aborting, abort_is_postponed;
static THREAD_LOCAL struct error_list *collected;

static enum pointer_region region_of(const void *pointer)
{
	uintptr_t address = (uintptr_t)pointer;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	uintptr_t main_top = glibc_main_stack_top();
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

bool errors_deliver(const struct heap_error *error, bool may_abort)
{
	struct log *log = thread_current()->log;
	struct heap_error placed = *error;

	if (placed.kind == ERROR_INVALID_FREE && placed.region == REGION_UNKNOWN)
		placed.region = region_of((const void *)placed.address);
	log_message(log, MESSAGE_ERROR, &placed, sizeof placed, NULL);
	if (++error_count <= AWAITED_ERRORS)
		log_sync(log);
	/* While the process ends its other threads are stopped, and none of its code may run. */
	if (observer->error && !abort_is_postponed && observer->error(&placed))
		return false;
	if (!recording.session)
		print_error(&placed);
	if (!may_abort || !settings.options.abort_on_error || placed.kind == ERROR_CRASH)
		return true;
	is_aborting = true;
	if (!abort_is_postponed)
		abort();
	return true;
}

void errors_report(const struct heap_error *error)
{
	if (!collected || !page_array_push(&collected->errors, *error))
		errors_deliver(error, true);
}

void errors_collect(struct error_list *list)
{
	collected = list;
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
