#include "guest/api/library_blocks.h"

#include "guest/api/linked/archive.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/thread_layout.h"
#include "guest/unwind/rules.h"
#include "guest/unwind/stack_table.h"
#include "shared/base/system_path.h"
#include "shared/system/slow_lock.h"

#include <pthread.h>
#include <string.h>

/* A program that needs no libpthread must not get it from us. */
#if !__GLIBC_PREREQ(2, 34)
#pragma weak pthread_create
#endif

enum {
	FRAMES_SEARCHED = 4
};

extern __attribute__((weak)) const void *_Unwind_Find_FDE(void *pc, void *bases);

static void add_code(struct library_blocks *library, struct range range)
{
	library->failed |= !page_array_push(&library->code, range);
}

static void add_data(struct library_blocks *library, struct range range)
{
	library->failed |= !page_array_push(&library->unread, range);
}

static int add_module(struct dl_phdr_info *module, size_t size, void *library)
{
	(void)size;
	for (size_t i = 0; i < module->dlpi_phnum && path_is_language_runtime(module->dlpi_name);
	     i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;
		uintptr_t tls = (uintptr_t)module->dlpi_tls_data;

		if (segment->p_type == PT_TLS && tls)
			add_data(library, (struct range){ tls, tls + segment->p_memsz });
		else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			add_code(library, (struct range){ start, start + segment->p_memsz });
		else if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			add_data(library, (struct range){ start, start + segment->p_memsz });
	}
	return 0;
}

static void add_static_libraries(struct library_blocks *library)
{
	struct archive_tail tail;

	if (!archive_find_tail || !archive_find_tail(&tail))
		return;
	for (size_t i = 0; i < COUNT_OF(tail.code); i++)
		add_code(library, tail.code[i]);
	for (size_t i = 0; i < COUNT_OF(tail.data); i++)
		add_data(library, tail.data[i]);
	add_data(library, dynamic_sealed_libc_data());
}

static void add_descriptor(struct library_blocks *library)
{
	uintptr_t descriptor = (uintptr_t)pthread_self();

	add_data(library, (struct range){ descriptor, descriptor + thread_layout().size });
}

/* 0 if the stack does not begin in a module's code. */
static uintptr_t top_of(uint32_t stack)
{
	const struct unwind_frame *frame =
		stack ? unwind_frame_at(unwind_stack_at(stack)->frame) : NULL;

	if (!frame || !frame->module || frame->module == UNWIND_LABEL)
		return 0;
	return unwind_module_at(frame->module)->bias + frame->address;
}

static bool is_from_library(const struct library_blocks *library, const struct heap_block *block)
{
	uintptr_t caller = top_of(block->stack);

	for (size_t i = 0; i < library->code.count; i++)
		if (range_holds(library->code.items[i], caller))
			return true;
	return false;
}

/* Where it is, or would be. */
static size_t index_of(const struct library_blocks *library, uint64_t request)
{
	size_t low = 0;

	for (size_t high = library->requests.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (library->requests.items[middle] < request)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_listed(const struct library_blocks *library, uint64_t request)
{
	size_t at = index_of(library, request);

	return at < library->requests.count && library->requests.items[at] == request;
}

/* Only a pointer to the start counts: strtok keeps one into the program's string. */
static void follow(struct library_blocks *library, const void *pointer)
{
	struct heap_block block;

	if (!heap_find(pointer, &block) || !block.is_live || block.address != (uintptr_t)pointer ||
	    !is_from_library(library, &block) || is_listed(library, block.request))
		return;
	size_t at = index_of(library, block.request);

	library->failed |= !page_array_push(&library->requests, block.request);
	if (library->failed)
		return;
	memmove(library->requests.items + at + 1, library->requests.items + at,
	        (library->requests.count - 1 - at) * sizeof block.request);
	library->requests.items[at] = block.request;
	add_data(library, (struct range){ block.address, block.address + block.size });
}

bool library_blocks_may_include(const struct heap_block *block)
{
	slow_lock();
	const struct link_map *caller = dynamic_module_of((const void *)top_of(block->stack));

	slow_unlock();
	return caller && (!linking.loader.end || path_is_language_runtime(caller->l_name));
}

bool library_blocks_find(struct library_blocks *library)
{
	dl_iterate_phdr(add_module, library);
	add_static_libraries(library);
	add_descriptor(library);
	/* The lock keeps a block's memory mapped, even if another thread frees it. */
	slow_lock();
	while (library->unread.count && !library->failed) {
		struct range range = library->unread.items[--library->unread.count];
		/* tsearch keeps a node's colour in the lowest bit of a link. */
		uintptr_t tag = heap_owns((const void *)range.start);

		for (uintptr_t at = ROUND_UP(range.start, sizeof at); at + sizeof at <= range.end;
		     at += sizeof at)
			follow(library, (const void *)(*(const uintptr_t *)at & ~tag));
	}
	slow_unlock();
	return !library->failed;
}

void library_blocks_free(struct library_blocks *library)
{
	pages_unmap(library->code.items);
	pages_unmap(library->unread.items);
	pages_unmap(library->requests.items);
}

/*
 * Blocks that no data of the libraries leads to. A thread's TLS is reached from its own descriptor,
 * and in a static program pthread_create allocates it, not the loader. There the exception tables
 * are reached from the start-up code's data, which lies before the program's.
 */
static bool is_library_block_by_origin(const struct library_blocks *library,
                                       const struct heap_block *block)
{
	uint32_t stack = block->stack;
	struct cfi_row row;

	if (range_holds(linking.loader, top_of(stack)))
		return true;
	if (linking.loader.end || !is_from_library(library, block))
		return false;
	for (int depth = 0; stack && depth < FRAMES_SEARCHED; depth++) {
		if (rules_find_row(top_of(stack), &row) &&
		    (row.function == (uintptr_t)pthread_create ||
		     row.function == (uintptr_t)_Unwind_Find_FDE))
			return true;
		stack = unwind_stack_at(stack)->caller;
	}
	return false;
}

void library_blocks_classify(const struct library_blocks *library, struct heap_block *block)
{
	invariant(slow_lock_is_held());
	if (is_listed(library, block->request) || is_library_block_by_origin(library, block))
		block->type = BLOCK_CRT;
}
