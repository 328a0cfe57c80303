/*
 * Preloaded, with heaptrace's unwinder linked in: holds its stack against libgcc's at every malloc.
 * It ends the program at the first difference, and else prints how many stacks agreed.
 */
#include "guest/unwind/unwind.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

void *__libc_malloc(size_t size);

struct comparison {
	uintptr_t first_pc;
	uint32_t stack; /* what is left of ours */
	unsigned depth;
	bool was_cut;
};

static THREAD_LOCAL struct unwinder *unwinder;
static THREAD_LOCAL bool is_comparing;
static _Atomic unsigned long agreed;

#define DEFINE_IGNORING(kind)                                                                      \
	static void ignore_##kind(uint32_t id, const struct unwind_##kind *item)                   \
	{                                                                                          \
		(void)id;                                                                          \
		(void)item;                                                                        \
	}

DEFINE_IGNORING(module)
DEFINE_IGNORING(frame)
DEFINE_IGNORING(stack)

__attribute__((constructor)) static void start(void)
{
	unwind_start(&(struct unwind_listener){ ignore_module, ignore_frame, ignore_stack });
	unwinder = unwinder_create();
}

__attribute__((destructor)) static void finish(void)
{
	dprintf(STDERR_FILENO, "%lu agreed\n", agreed);
}

static uintptr_t innermost_address(uint32_t stack)
{
	if (!stack)
		return 0;
	slow_lock();
	const struct unwind_frame *frame = unwind_frame_at(unwind_stack_at(stack)->frame);
	uintptr_t bias = frame->module ? unwind_module_at(frame->module)->bias : 0;
	uintptr_t address = frame->address + bias;

	slow_unlock();
	return address;
}

static void expect(const struct comparison *comparison, uintptr_t address)
{
	if (innermost_address(comparison->stack) == address)
		return;
	dprintf(STDERR_FILENO, "frame %u is %#lx, not %#lx\n", comparison->depth,
	        innermost_address(comparison->stack), address);
	_exit(99);
}

static _Unwind_Reason_Code compare_frame(struct _Unwind_Context *context, void *argument)
{
	struct comparison *comparison = argument;
	int was_interrupted;
	uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);

	if (!pc)
		return _URC_END_OF_STACK;
	if (!comparison->depth && pc != comparison->first_pc)
		return _URC_NO_REASON;
	comparison->was_cut |= !comparison->stack && comparison->depth == UNWIND_CUT_DEPTH;
	if (!comparison->was_cut) {
		expect(comparison, pc - !was_interrupted);
		comparison->stack = unwind_stack_at(comparison->stack)->caller;
	}
	comparison->depth++;
	return _URC_NO_REASON;
}

void *malloc(size_t size)
{
	struct call_site site = CALL_SITE();

	if (unwinder && !is_comparing) {
		is_comparing = true;
		struct comparison comparison = {
			site.pc, unwind_stack(unwinder, site.pc, site.sp, site.fp).stack, 0
		};

		_Unwind_Backtrace(compare_frame, &comparison);
		expect(&comparison, 0);
		if (comparison.was_cut != (comparison.depth > UNWIND_MAX_DEPTH))
			_exit(98);
		agreed++;
		is_comparing = false;
	}
	return __libc_malloc(size);
}
