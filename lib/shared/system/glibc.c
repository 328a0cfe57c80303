#include "shared/system/glibc.h"

#include <gnu/libc-version.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MOST_ARGUMENTS = 1 << 20, /* and no string lies that low */
	SMALLEST_RSEQ_BYTES = 32,
	CHUNK_HEADER_BYTES = 16,
	CHUNK_IS_IN_LATER_ARENA = 4 /* in its size */
};

extern void *__libc_stack_end;
void _IO_list_lock(void);

/* What an older glibc lacks is weak, so that one build serves all. */
extern __attribute__((weak)) const char __libc_single_threaded; /* 2.32 */
#pragma weak pthread_getcpuclockid                              /* libpthread's before 2.34 */
extern __attribute__((weak)) const ptrdiff_t __rseq_offset;     /* 2.35 */
extern __attribute__((weak)) const unsigned __rseq_size;

/* The address of one of libc's functions may be a stub in the executable; that of its data is not.
 */
struct loaded_object glibc_object(void)
{
	struct loaded_object found = { 0 };

	glibc_find_object(gnu_get_libc_version(), &found);
	return found;
}

bool glibc_is_at_least(const char *version)
{
	return strverscmp(gnu_get_libc_version(), version) >= 0;
}

uintptr_t glibc_main_stack_top(void)
{
	return (uintptr_t)__libc_stack_end;
}

/* Run as "ld.so PROGRAM", a loader before glibc 2.36 puts the count over its own last argument. */
static char **after_loader_arguments(char **arguments)
{
	for (char **at = arguments; *at; at++)
		if ((uintptr_t)*at < MOST_ARGUMENTS)
			return at + 1;
	return arguments;
}

/* The kernel puts the count, the arguments, a NULL and the environment one after the other. */
char **glibc_arguments(bool is_static)
{
	if (!is_static)
		return after_loader_arguments((char **)__libc_stack_end + 1);
	/* Here __libc_stack_end lies lower, but `environ` is already set. */
	char **arguments = environ - 1;

	while ((uintptr_t)arguments[-1] != (uintptr_t)(environ - 1 - arguments))
		arguments--;
	return arguments;
}

void glibc_lock_streams(void)
{
	_IO_list_lock();
}

void glibc_stop_rseq(void)
{
	if (!&__rseq_offset)
		return;
	struct rseq *area = (struct rseq *)(cpu_thread_pointer() + (uintptr_t)__rseq_offset);

	if (kernel_call(SYS_rseq, area, MAX(__rseq_size, (unsigned)SMALLEST_RSEQ_BYTES),
	                RSEQ_FLAG_UNREGISTER, CPU_RSEQ_SIGNATURE) == 0)
		area->cpu_id = (uint32_t)RSEQ_CPU_ID_REGISTRATION_FAILED;
}

bool glibc_is_own_rseq(uintptr_t area)
{
	return &__rseq_offset && area == cpu_thread_pointer() + (uintptr_t)__rseq_offset;
}

uintptr_t glibc_static_tls(const struct link_map *map, const void *field)
{
	ptrdiff_t offset = 0;

	/* A field is described by its bits, its count and its offset. */
	if (field)
		memcpy(&offset, (const char *)map + ((const uint32_t *)field)[2], sizeof offset);
	if (offset <= 0)
		return 0;
	return cpu_thread_pointer() + (uintptr_t)(CPU_TLS_IS_ABOVE ? offset : -offset);
}

bool glibc_has_had_threads(void)
{
	if (&__libc_single_threaded)
		return !*(const volatile char *)&__libc_single_threaded;
	/* The descriptor's multiple_threads, which follows what the processor's ABI puts first. */
	return *(const int *)(pthread_self() + (CPU_TLS_IS_ABOVE ? 0 : 3 * sizeof(void *)));
}

int glibc_thread_id(void)
{
	clockid_t clock = 0;

	if (!pthread_getcpuclockid)
		return (int)kernel_call(SYS_gettid);
	pthread_getcpuclockid(pthread_self(), &clock);
	return kernel_thread_of_clock(clock);
}

bool glibc_mutex_owner_died(const pthread_mutex_t *mutex)
{
	return *(const _Atomic int *)&mutex->__data.__lock & FUTEX_OWNER_DIED;
}

size_t glibc_arena_size(uintptr_t address)
{
	const struct heap_info {
		uintptr_t arena, previous;
		size_t size, mapped_size;
	} *header = (const struct heap_info *)address;
	bool is_arena =
		header->arena % GLIBC_ARENA_BYTES < PAGE_BYTES && header->arena > PAGE_BYTES &&
		header->size && header->size <= header->mapped_size &&
		header->mapped_size <= GLIBC_ARENA_BYTES && header->mapped_size % PAGE_BYTES == 0;

	return is_arena ? header->mapped_size : 0;
}

bool glibc_is_in_later_arena(uintptr_t block)
{
	return ((const size_t *)block)[-1] & CHUNK_IS_IN_LATER_ARENA;
}

bool glibc_may_be_chunk_link(struct range block, uintptr_t address)
{
	return address % CHUNK_HEADER_BYTES == 0 && address != block.start &&
	       block.end - address <= sizeof(size_t);
}
