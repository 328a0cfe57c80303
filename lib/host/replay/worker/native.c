/* The process's own malloc: the C library's, or that of a preloaded library. */
#include "host/replay/worker/worker.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *(*native_allocators[CALL_COUNT])(size_t size);
void (*native_releasers[CALL_COUNT])(void *block);

static struct link_map *serving;
/* A bit for each enum heap_call of the C library that the allocator defines. */
static uint32_t defined_calls;
/* Each is NULL where the allocator leaves it to the C++ library, which would call malloc. */
static void *(*nothrow_new[CALL_COUNT])(size_t size, const void *nothrow);
static void *(*aligned_new[CALL_COUNT])(size_t size, size_t alignment);
static void (*aligned_delete[CALL_COUNT])(void *block, size_t alignment);

/* What a call of this name reaches in this process, if that lies in the allocator. */
static void *served(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	struct link_map *owner = NULL;
	Dl_info info;

	if (function)
		dladdr1(function, &info, (void **)&owner, RTLD_DL_LINKMAP);
	return owner == serving ? function : NULL;
}

static void find_library(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

	if (!handle)
		worker_stop(0, "%s",
		            dlopen(library, RTLD_LAZY) ? "it cannot be preloaded" : dlerror());
	dlinfo(handle, RTLD_DI_LINKMAP, &serving);
	if (!realpath(serving->l_name, area->served_by))
		area->served_by[0] = '\0';
}

static void require(uint32_t any_of, const char *name)
{
	if (!(defined_calls & any_of))
		worker_stop(0, "it does not define %s, so another allocator would serve that call",
		            name);
}

static void find_c_calls(void)
{
	const uint32_t general =
		1U << CALL_MEMALIGN | 1U << CALL_POSIX_MEMALIGN | 1U << CALL_ALIGNED_ALLOC;
	const uint32_t aligned = general | 1U << CALL_VALLOC | 1U << CALL_PVALLOC;
	uint32_t needed = area->calls | 1U << CALL_MALLOC | 1U << CALL_FREE;

	for (enum heap_call call = 0; call < CALL_COUNT; call++)
		if (call_family(call) == FAMILY_MALLOC && served(call_name(call)))
			defined_calls |= 1U << call;
	for (enum heap_call call = 0; call < CALL_COUNT; call++)
		if (call_family(call) == FAMILY_MALLOC && needed & 1U << call)
			require(1U << call | (aligned & 1U << call ? general : 0), call_name(call));
	if (area->has_aligned_new)
		require(general, call_name(CALL_ALIGNED_ALLOC));
}

/* Takes an operator only together with its counterpart. */
static void find_operators(enum heap_call plain, enum heap_call nothrow, enum heap_call release,
                           const char *const names[5])
{
	if (served(names[0]) && served(names[1])) {
		native_allocators[plain] = native_allocators[nothrow] = served(names[0]);
		native_releasers[release] = served(names[1]);
		nothrow_new[nothrow] = served(names[2]);
	}
	if (served(names[3]) && served(names[4])) {
		aligned_new[plain] = aligned_new[nothrow] = served(names[3]);
		aligned_delete[release] = served(names[4]);
	}
}

/* By the recorded call if the allocator has it, else by one that it has. */
static void *allocate_aligned(enum heap_call call, size_t alignment, size_t size)
{
	void *block = NULL;

	if (!(defined_calls & 1U << call))
		for (call = CALL_ALIGNED_ALLOC; !(defined_calls & 1U << call);)
			call--;
	switch (call) {
	case CALL_VALLOC:
	case CALL_PVALLOC:
		/* The trace may come from a machine with larger pages. */
		if (alignment > (size_t)getpagesize())
			return memalign(alignment, size);
		return call == CALL_VALLOC ? valloc(size) : pvalloc(size);
	case CALL_MEMALIGN:
		return memalign(alignment, size);
	case CALL_ALIGNED_ALLOC:
		/* Some allocators hold to C11, which allowed only multiples. */
		return aligned_alloc(alignment, ROUND_UP(size, alignment));
	default:
		alignment = alignment < sizeof block ? sizeof block : alignment;
		return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
	}
}

static void *by_calloc(size_t size)
{
	return calloc(1, size);
}

static void *by_realloc(size_t size)
{
	return realloc(NULL, size);
}

static char *allocate(const struct op *op)
{
	size_t alignment = (size_t)1 << op->alignment_log2;

	if (op->alignment_log2 && aligned_new[op->call])
		return aligned_new[op->call](op->size, alignment);
	if (op->alignment_log2)
		return allocate_aligned(op->call, alignment, op->size);
	if (nothrow_new[op->call])
		return nothrow_new[op->call](op->size, "");
	return native_allocators[op->call](op->size);
}

static void release(const struct op *op, char *block)
{
	if (op->call == CALL_REALLOC) {
		/* Some allocators answer with an empty block. */
		free(realloc(block, 0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	} else if (!op->alignment_log2) {
		native_releasers[op->call](block);
	} else if (aligned_delete[op->call]) {
		aligned_delete[op->call](block, (size_t)1 << op->alignment_log2);
	} else {
		free(block);
	}
}

static char *resize(const struct op *op, char *block)
{
	return realloc(block, op[1].size);
}

const struct backend *native_backend(const char *library)
{
	static const struct backend backend = { allocate, release, resize, native_repeat_error,
		                                NULL };

	find_library(library ? library : LIBC_SO);
	find_c_calls();
	for (enum heap_call call = 0; call < CALL_COUNT; call++) {
		native_allocators[call] = malloc;
		native_releasers[call] = free;
	}
	native_allocators[CALL_CALLOC] = by_calloc;
	native_allocators[CALL_REALLOC] = by_realloc;
	find_operators(CALL_NEW, CALL_NEW_NOTHROW, CALL_DELETE,
	               (const char *[]){ "_Znwm", "_ZdlPv", "_ZnwmRKSt9nothrow_t",
	                                 "_ZnwmSt11align_val_t", "_ZdlPvSt11align_val_t" });
	find_operators(CALL_NEW_ARRAY, CALL_NEW_ARRAY_NOTHROW, CALL_DELETE_ARRAY,
	               (const char *[]){ "_Znam", "_ZdaPv", "_ZnamRKSt9nothrow_t",
	                                 "_ZnamSt11align_val_t", "_ZdaPvSt11align_val_t" });
	return &backend;
}
