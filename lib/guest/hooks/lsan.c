/* LeakSanitizer's interface, for programs that already speak it. */
#include "guest/core/calls.h"
#include "guest/core/settings.h"
#include "guest/hooks/start.h"

EXPORTED void __lsan_ignore_object(const void *pointer);
EXPORTED void __lsan_disable(void);
EXPORTED void __lsan_enable(void);

void __lsan_ignore_object(const void *pointer)
{
	runtime_start();
	struct thread *thread = thread_enter();
	struct heap_block block;

	if (!thread)
		return;
	if (!settings.is_debug)
		log_write(thread->log, address_entry(LOG_ROOT, pointer, 0));
	else if (heap_find(pointer, &block))
		heap_set_type((const void *)block.address, BLOCK_IGNORE);
	thread_leave(thread);
}

void __lsan_disable(void)
{
	policy_leak_checks_off++;
}

void __lsan_enable(void)
{
	policy_leak_checks_off -= policy_leak_checks_off > 0;
}
