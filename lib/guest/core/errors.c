#include "guest/core/errors.h"

#include "guest/core/observer.h"
#include "guest/core/print.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/private_operators.h"
#include "shared/system/glibc.h"
#include "shared/system/slow_lock.h"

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

/* Where the stack's innermost call returns to; 0 if that is in no module. */
static uintptr_t return_address_of(uint32_t stack)
{
	const struct unwind_frame *frame =
		stack ? unwind_frame_at(unwind_stack_at(stack)->frame) : NULL;

	if (!frame || !frame->module || frame->module == UNWIND_LABEL)
		return 0;
	return unwind_module_at(frame->module)->bias + frame->address + 1;
}

/* A correct pair of new and delete looks mismatched if one of them is a module's private one. */
static bool is_false_mismatch(const struct heap_error *error)
{
	bool is_from_malloc = call_family(error->allocated_by) == FAMILY_MALLOC;

	if (error->kind != ERROR_MISMATCHED_FREE || error->offset ||
	    (!is_from_malloc && error->released_by != CALL_FREE))
		return false;
	slow_lock();
	uintptr_t pc = return_address_of(is_from_malloc ? error->stack : error->detected_stack);
	bool is_false = pc && private_operators_may_have_called(pc, is_from_malloc);

	slow_unlock();
	return is_false;
}

bool errors_repeat(const struct heap_error *error, bool may_abort)
{
	/* While the process ends its other threads are stopped, and none of its code may run. */
	if (observer->error && !abort_is_postponed && observer->error(error))
		return false;
	if (!recording.session)
		print_error(error);
	if (!may_abort || !settings.options.abort_on_error || error->kind == ERROR_CRASH)
		return true;
	is_aborting = true;
	if (!abort_is_postponed)
		abort();
	return true;
}

bool errors_deliver(const struct heap_error *error, bool may_abort)
{
	struct log *log = thread_current()->log;
	struct heap_error placed = *error;

	if (placed.kind == ERROR_INVALID_FREE && placed.region == REGION_UNKNOWN)
		placed.region = region_of((const void *)placed.address);
	log_message(log, MESSAGE_ERROR, &placed, sizeof placed, NULL);
	if ((++error_count <= AWAITED_ERRORS || settings.options.abort_on_error) && log_sync(log) &&
	    placed.kind == ERROR_MISMATCHED_FREE && log->ring->reply_size)
		return false;
	return errors_repeat(&placed, may_abort);
}

void errors_report(const struct heap_error *error)
{
	if (is_false_mismatch(error))
		return;
	if (!collected || !page_array_push(&collected->errors, *error))
		errors_deliver(error, true);
}

void errors_collect(struct error_list *list)
{
	collected = list;
}

bool errors_deliver_all(struct error_list *list, bool may_abort)
{
	bool has_unhandled = false;

	for (size_t i = 0; i < list->errors.count; i++)
		has_unhandled |= errors_deliver(&list->errors.items[i], may_abort);
	pages_unmap(list->errors.items);
	return has_unhandled;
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
