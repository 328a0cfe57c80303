#include "guest/core/fault_injection.h"

#include "guest/core/process.h"
#include "guest/core/settings.h"
#include "guest/core/thread.h"
#include "guest/loader/dynamic.h"
#include "shared/session/stack_key.h"
#include "shared/system/slow_lock.h"

static uint64_t key_of(uint32_t stack)
{
	const struct link_map *ours = dynamic_own_module();
	uint64_t key = 0;

	for (; stack; stack = unwind_stack_at(stack)->caller) {
		const struct unwind_frame *frame = unwind_frame_at(unwind_stack_at(stack)->frame);

		if (frame->module && unwind_module_at(frame->module)->map != ours)
			key = stack_key_add(key, frame->address);
	}
	return key;
}

bool fault_injection_matches(uint32_t stack)
{
	static _Atomic int failed_in_process;

	if (failed_in_process == process.pid)
		return false;
	slow_lock();
	bool matches = key_of(stack) == settings.options.fail_stack;

	slow_unlock();
	return matches && atomic_exchange(&failed_in_process, process.pid) != process.pid;
}
