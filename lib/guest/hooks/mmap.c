/* The calls by which an allocator gets its memory, and a program protects its blocks. */
#include "guest/hooks/start.h"
#include "guest/inspect/allocator_memory.h"
#include "guest/loader/originals.h"
#include "shared/base/compiler.h"

#include <sys/mman.h>
#include <unistd.h>

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	runtime_start();
	char *start = ORIGINAL(mmap)(address, size, protection, flags, fd, offset);

	if (start != MAP_FAILED)
		allocator_memory_note_mapping(start, size, __builtin_return_address(0));
	return start;
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

/* libc may map a stack or a library there next, unseen. */
EXPORTED int munmap(void *address, size_t size)
{
	runtime_start();
	allocator_memory_note_mapping(address, size, NULL);
	return ORIGINAL(munmap)(address, size);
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
