/* What heaptrace's own API and Microsoft's names for it (crt/) share. */
#pragma once

#undef NDEBUG

#include "guest/core/calls.h"
#include "guest/inspect/census.h"

#include <heaptrace/heaptrace.h>

/* Whether the program's heap is ours. If not, says so once and sets errno. */
bool api_is_ready(void);
/* Enters the runtime. NULL, with errno set, if it is not ready or out of memory. */
struct thread *api_enter(void);
/* Sets errno, and gives -1. */
int api_fail(int error);

/* What the caller of an allocating function says about its block. */
struct origin {
	const char *file;
	int line;
	int type; /* with its subtype; 0 if nothing was said */
};

bool api_type_is_valid(int type);
/* Applies to this thread's next request, or free. An empty one takes it back. */
void api_announce(struct origin origin);

/* As the plain calls. They work, without the origin, even if the heap is not ours. */
void *api_allocate(struct call_site site, size_t size, unsigned alignment_log2, enum heap_call call,
                   struct origin origin);
void *api_duplicate(struct call_site site, const void *bytes, size_t size, struct origin origin);
/* A block keeps its type; the origin's is for a new one. */
void *api_reallocate(struct call_site site, void *pointer, size_t size, struct origin origin);
void api_free(struct call_site site, void *pointer, struct origin origin);

/* SIZE_MAX, which no request gets, if it overflows. */
static inline size_t api_product(size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

/* A second hook, for crt/. It runs outside the runtime. False refuses. */
typedef bool api_crt_hook(enum heaptrace_operation operation, const struct heaptrace_block *block);
void api_set_crt_hook(api_crt_hook *hook);
/* The observer's functions, for crt/ to add to. */
bool api_on_request(struct thread *thread, struct heap_request *request);
bool api_on_free(struct thread *thread, uint32_t *stack, void *pointer, enum heap_call call);

/* The header of the live block that begins at `pointer`. */
bool api_header_at(const void *pointer, struct heap_block *header);
struct heaptrace_block api_describe(const struct heap_block *header);
/* False if it has been freed since. */
bool api_is_still_live(const struct heap_block *header);
/* The live blocks with their final types. False, with errno set, on failure. */
bool api_census(struct census *census);
/* Checks the whole heap, and does not abort. */
long api_check(struct call_site site);
