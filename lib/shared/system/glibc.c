#include "shared/system/glibc.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

enum {
	DESCRIPTOR_ALIGNMENT = 64,
	DESCRIPTOR_WORDS = 256, /* the stack's address and size lie within these */
	MAX_DESCRIPTOR_TO_TOP = 64 << 10,
	THREAD_IS_RELEASED = 0x20, /* in its state: joined, or detached and ended */
	CHUNK_HEADER_BYTES = 16
};

/* Words of the descriptor's head, tcbhead_t. */
enum {
	WORD_SELF,
	WORD_TLS_TABLE,
	WORD_SELF_AGAIN,
	WORD_POINTER_GUARD = 6
};

extern void *__libc_stack_end;
void _IO_list_lock(void);

bool glibc_find_object(const void *address, struct loaded_object *found)
{
	struct dl_find_object object;

	if (_dl_find_object((void *)address, &object) != 0)
		return false;
	*found = (struct loaded_object){ object.dlfo_link_map,
		                         { (uintptr_t)object.dlfo_map_start,
		                           (uintptr_t)object.dlfo_map_end },
		                         object.dlfo_eh_frame };
	return true;
}

/* The address of one of libc's functions may be a stub in the executable; that of its data is not.
 */
struct loaded_object glibc_object(void)
{
	struct loaded_object found = { 0 };

	glibc_find_object(gnu_get_libc_version(), &found);
	return found;
}

bool glibc_is_unloading(void)
{
	return _r_debug.r_state == RT_DELETE;
}

bool glibc_is_at_least(const char *version)
{
	return strverscmp(gnu_get_libc_version(), version) >= 0;
}

uintptr_t glibc_main_stack_top(void)
{
	return (uintptr_t)__libc_stack_end;
}

/* The kernel puts the count, the arguments, a NULL and the environment one after the other. */
char **glibc_arguments(bool is_static)
{
	if (!is_static)
		return (char **)__libc_stack_end + 1;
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
	const size_t registered_bytes = 32;
	struct rseq *area = (struct rseq *)(cpu_thread_pointer() + (uintptr_t)__rseq_offset);

	if (kernel_call(SYS_rseq, area, registered_bytes, RSEQ_FLAG_UNREGISTER, RSEQ_SIG) == 0)
		area->cpu_id = (uint32_t)RSEQ_CPU_ID_REGISTRATION_FAILED;
}

bool glibc_has_had_threads(void)
{
	return !__libc_single_threaded;
}

int glibc_thread_id(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	return kernel_thread_of_clock(clock);
}

bool glibc_mutex_owner_died(const pthread_mutex_t *mutex)
{
	return *(const _Atomic int *)&mutex->__data.__lock & FUTEX_OWNER_DIED;
}

struct glibc_thread_layout glibc_thread_layout(const void *(*find)(const char *name))
{
	/* A field is described by its bits, its count and its offset. */
	const uint32_t *size = find("_thread_db_sizeof_pthread");
	const uint32_t *state = find("_thread_db_pthread_cancelhandling");
	const uint32_t *priority = find("_thread_db_pthread_schedparam_sched_priority");

	return (struct glibc_thread_layout){ size ? *size : 0, state ? state[2] : 0,
		                             priority ? priority[2] : 0 };
}

static bool is_descriptor(const uintptr_t *words)
{
	const uintptr_t *own = (const uintptr_t *)cpu_thread_pointer();

	return words[WORD_SELF] == (uintptr_t)words && words[WORD_SELF_AGAIN] == (uintptr_t)words &&
	       words[WORD_POINTER_GUARD] == own[WORD_POINTER_GUARD];
}

/* The descriptor holds its stack's address and size side by side, at an offset that glibc hides. */
static bool find_stack(const uintptr_t *words, struct range *stack)
{
	for (int i = 0; i < DESCRIPTOR_WORDS; i++) {
		*stack = (struct range){ words[i], words[i] + words[i + 1] };
		if (stack->start && stack->start % PAGE_BYTES == 0 &&
		    stack->start <= (uintptr_t)words &&
		    stack->end - (uintptr_t)words - 1 < MAX_DESCRIPTOR_TO_TOP)
			return true;
	}
	return false;
}

bool glibc_find_thread(struct range range, const struct glibc_thread_layout *layout,
                       struct glibc_thread *thread)
{
	for (uintptr_t at = range.start; at < range.end; at += DESCRIPTOR_ALIGNMENT) {
		const uintptr_t *words = (const uintptr_t *)at;

		if (!is_descriptor(words) || !find_stack(words, &thread->stack))
			continue;
		/* The thread's result comes just before its priority. */
		uintptr_t result_end = at + layout->priority_offset;
		bool is_released = *(const int *)(at + layout->state_offset) & THREAD_IS_RELEASED;

		thread->descriptor = at;
		thread->result = (struct range){ result_end - (is_released ? 0 : sizeof(void *)),
			                         result_end };
		thread->tls_table = (struct range){ (uintptr_t)&words[WORD_TLS_TABLE],
			                            (uintptr_t)&words[WORD_TLS_TABLE + 1] };
		return true;
	}
	return false;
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

bool glibc_may_be_chunk_link(struct range block, uintptr_t address)
{
	return address % CHUNK_HEADER_BYTES == 0 && address != block.start &&
	       block.end - address <= sizeof(size_t);
}
