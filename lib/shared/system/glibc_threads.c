#include "shared/system/glibc_threads.h"

#include "shared/base/compiler.h"
#include "shared/system/glibc.h"

enum {
	DESCRIPTOR_ALIGNMENT = 16,
	FIRST_KEYS_BYTES = 32 * 2 * sizeof(void *),
	THREAD_IS_RELEASED = 0x20 /* in its state: joined, or detached and ended */
};

struct list_links {
	const struct list_links *next, *previous;
};

static uintptr_t word_at(uintptr_t address)
{
	return *(const uintptr_t *)address;
}

/* The table of a thread's keys begins with the address of the first 32, which lie just before it.
 */
static bool is_key_table(uintptr_t address)
{
	return word_at(address) == address - FIRST_KEYS_BYTES;
}

/* glibc lists the stacks in use and those that it keeps. One that the program lent is soon its own.
 */
static bool is_listed(uintptr_t descriptor, const struct glibc_thread_layout *layout)
{
	const struct list_links *links = (const struct list_links *)(descriptor + layout->list);

	return kernel_can_read((const void *)descriptor, layout->size) &&
	       kernel_can_read(links->next, sizeof *links) && links->next->previous == links;
}

/* The stack's start and size are not published. The first thread's reaches from 0 to its top. */
static size_t find_stack_offset(uintptr_t first_descriptor, size_t size)
{
	size_t offset = size - 2 * sizeof(uintptr_t);

	while (offset &&
	       (word_at(first_descriptor + offset) ||
	        word_at(first_descriptor + offset + sizeof(uintptr_t)) != glibc_main_stack_top()))
		offset -= sizeof(uintptr_t);
	return offset;
}

struct glibc_thread_layout glibc_thread_layout(const void *(*find)(const char *name, void *context),
                                               void *context, uintptr_t first_descriptor)
{
	const struct glibc_thread_layout unknown = { 0 };
	struct glibc_thread_layout layout = { 0 };
	const struct {
		const char *name;
		size_t *offset;
	} fields[] = { { "_thread_db_pthread_list", &layout.list },
		       { "_thread_db_pthread_cancelhandling", &layout.state },
		       { "_thread_db_pthread_specific", &layout.keys },
		       { "_thread_db_pthread_schedparam_sched_priority", &layout.priority },
		       { "_thread_db_pthread_dtvp", &layout.tls_table } };
	const uint32_t *size = find("_thread_db_sizeof_pthread", context);

	if (!size)
		return unknown;
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		/* A field is described by its bits, its count and its offset. */
		const uint32_t *field = find(fields[i].name, context);

		if (!field)
			return unknown;
		*fields[i].offset = field[2];
	}
	layout.size = *size;
	layout.stack = find_stack_offset(first_descriptor, layout.size);
	bool is_as_expected = layout.stack && is_key_table(first_descriptor + layout.keys) &&
	                      first_descriptor % DESCRIPTOR_ALIGNMENT == 0;

	return is_as_expected ? layout : unknown;
}

static struct glibc_thread read_thread(uintptr_t descriptor,
                                       const struct glibc_thread_layout *layout)
{
	const uintptr_t *stack = (const uintptr_t *)(descriptor + layout->stack);
	bool is_released = *(const int *)(descriptor + layout->state) & THREAD_IS_RELEASED;
	/* The thread's result comes just before its priority. */
	uintptr_t result_end = descriptor + layout->priority;
	uintptr_t tls_table = descriptor + layout->tls_table;

	return (struct glibc_thread){
		.descriptor = descriptor,
		.stack = { stack[0], stack[0] + stack[1] },
		.result = { result_end - (is_released ? 0 : sizeof(void *)), result_end },
		.tls_table = { tls_table, tls_table + sizeof(void *) },
	};
}

bool glibc_next_thread(struct range *range, const struct glibc_thread_layout *layout,
                       struct glibc_thread *thread)
{
	for (uintptr_t descriptor = ROUND_UP(range->start - layout->keys, DESCRIPTOR_ALIGNMENT);
	     descriptor + layout->keys + sizeof(void *) <= range->end;
	     descriptor += DESCRIPTOR_ALIGNMENT) {
		if (!is_key_table(descriptor + layout->keys) || !is_listed(descriptor, layout))
			continue;
		*thread = read_thread(descriptor, layout);
		range->start = descriptor + layout->keys + sizeof(void *);
		if (thread->stack.start && range_holds(thread->stack, descriptor))
			return true;
	}
	return false;
}
