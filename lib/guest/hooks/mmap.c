/* The calls by which a program or its allocator gets memory, and protects it. */
#include "guest/core/mapping_log.h"
#include "guest/hooks/start.h"
#include "guest/inspect/allocator_memory.h"
#include "guest/loader/originals.h"
#include "shared/base/compiler.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

/* These hooks run in the copied code, which must see their system calls. The unwinder need not. */
static void log_step(struct call_site site, enum mapping_step step, const void *start, size_t size)
{
	if (!mapping_log_wants(site, step))
		return;
	access_leave();
	mapping_log(site, step, start, size);
	access_enter();
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	runtime_start();
	char *start = ORIGINAL(mmap)(address, size, protection, flags, fd, offset);

	if (start == MAP_FAILED)
		return start;
	allocator_memory_note_mapping(start, size, __builtin_return_address(0));
	if (flags & (MAP_ANONYMOUS | MAP_FIXED))
		log_step(CALL_SITE(), flags & MAP_ANONYMOUS ? MAPPING_MADE : MAPPING_GONE, start,
		         size);
	return start;
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

/* libc may map a stack or a library there next, unseen. */
EXPORTED int munmap(void *address, size_t size)
{
	runtime_start();
	allocator_memory_note_mapping(address, size, NULL);
	/* Log first: once unmapped, the range may be another thread's. A bad range stays. */
	if ((uintptr_t)address % PAGE_BYTES == 0 && !(((uintptr_t)address | size) >> ADDRESS_BITS))
		log_step(CALL_SITE(), MAPPING_GONE, address, size);
	return ORIGINAL(munmap)(address, size);
}

EXPORTED void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
	va_list rest;

	runtime_start();
	va_start(rest, flags);
	void *target =
		flags & (MREMAP_FIXED | KERNEL_MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;

	va_end(rest);
	log_step(CALL_SITE(), MAPPING_TO_MOVE, address, flags & KERNEL_MREMAP_DONTUNMAP ? 0 : size);
	void *start = ORIGINAL(mremap)(address, size, new_size, flags, target);

	log_step(CALL_SITE(), MAPPING_MOVED, start, start == MAP_FAILED ? 0 : new_size);
	return start;
}

EXPORTED int mprotect(void *address, size_t size, int protection)
{
	runtime_start();
	heap_note_protection(address);
	return ORIGINAL(mprotect)(address, size, protection);
}

EXPORTED void *sbrk(intptr_t increment)
{
	runtime_start();
	void *before = ORIGINAL(sbrk)(increment);

	if (before != (void *)-1)
		allocator_memory_note_break((uintptr_t)before, (uintptr_t)ORIGINAL(sbrk)(0),
		                            __builtin_return_address(0));
	return before;
}

EXPORTED int brk(void *end)
{
	runtime_start();
	void *before = ORIGINAL(sbrk)(0);
	int result = ORIGINAL(brk)(end);

	allocator_memory_note_break((uintptr_t)before, (uintptr_t)ORIGINAL(sbrk)(0),
	                            __builtin_return_address(0));
	return result;
}
