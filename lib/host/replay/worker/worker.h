/* The worker's parts. Its own memory comes from mmap, never from the allocator that it measures. */
#pragma once

#include "host/replay/protocol.h"
#include "shared/base/compiler.h"

extern struct shared_area *area;
extern _Thread_local uint32_t own_lane;

/* An allocator, or a layer around one. Any thread may call the first three. */
struct backend {
	char *(*allocate)(const struct op *op);
	void (*release)(const struct op *op, char *block);
	/* op[0] describes the old block and op[1] the new. */
	char *(*resize)(const struct op *op, char *block);
	void (*repeat_error)(struct replayed_error *error);
	void (*finish)(void); /* or NULL */
};

/* The process's malloc. Stops unless `library` (NULL: the C library) serves every call. */
const struct backend *native_backend(const char *library);
const struct backend *debug_backend(void);
const struct backend *verifying_backend(const struct backend *inner);
const struct backend *timing_backend(const struct backend *inner);

/* For OP_ALLOCATE_SIMPLE and OP_RELEASE_SIMPLE on the native backend, by enum heap_call. */
extern void *(*native_allocators[CALL_COUNT])(size_t size);
extern void (*native_releasers[CALL_COUNT])(void *block);
/* Repeats the error in a throwaway copy of the process, and notes how that ends. */
void native_repeat_error(struct replayed_error *replayed);

/* With `is_native`, simple calls bypass the backend. */
void lanes_start(const struct backend *backend, bool is_native);
void lanes_run_batch(void);

/* The pointer that a bad free passes; `on_stack` points into the caller's frame. */
char *bad_pointer(const struct replayed_error *replayed, char *on_stack);
/* Repeats a stray read or write, on those of its bytes that `may_touch` allows. */
void stray_access(const struct replayed_error *replayed,
                  bool (*may_touch)(const struct replayed_error *replayed, const char *byte));

/* Leaves the message for heaptrace and ends the process. */
PRINTF_LIKE(2) _Noreturn void worker_stop(uint64_t request, const char *format, ...);
/* Zeroed, and resident only where it is used. */
void *worker_memory(size_t size);

static inline uint64_t op_request(const struct op *op)
{
	return area_requests(area)[op - area_ops(area)];
}
