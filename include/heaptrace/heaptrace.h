/*
 * heaptrace's debug heap as a library: see heaptrace(3). Any thread may call any of this.
 * A call that fails returns -1 or NULL and sets errno. With NDEBUG no library is needed.
 */
#ifndef HEAPTRACE_HEAPTRACE_H
#define HEAPTRACE_HEAPTRACE_H

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
/* Included later, these would undo the macros below. */
#include <cstdlib>
#include <cstring>

extern "C" {
#endif

enum heaptrace_type {
	HEAPTRACE_BLOCK_FREE,
	HEAPTRACE_BLOCK_NORMAL,
	HEAPTRACE_BLOCK_CRT,    /* the C or C++ library holds it for itself */
	HEAPTRACE_BLOCK_IGNORE, /* never a leak, nor is what it points to */
	HEAPTRACE_BLOCK_CLIENT, /* the program's, with a subtype of its choice */
	HEAPTRACE_BLOCK_TYPES
};

/* A type to allocate with. The subtype is at most 0x7FFF. */
#define HEAPTRACE_CLIENT_TYPE(subtype) (HEAPTRACE_BLOCK_CLIENT | (subtype) << 16)

struct heaptrace_block {
	void *address;
	size_t size;
	uint64_t request;
	const char *file; /* NULL if it is unknown; lasts for ever */
	int line;
	int type, subtype;
	int is_piece; /* of one of the program's pools */
};

struct heaptrace_state {
	uint64_t request; /* later blocks have higher numbers, earlier ones do not */
	int64_t blocks[HEAPTRACE_BLOCK_TYPES], bytes[HEAPTRACE_BLOCK_TYPES];
};

enum heaptrace_operation {
	HEAPTRACE_ALLOCATE = 1,
	HEAPTRACE_REALLOCATE,
	HEAPTRACE_FREE
};

/* Returns 0 to go on. It may use the heap. */
typedef int heaptrace_visitor(const struct heaptrace_block *block, void *context);
/* Sees the block as it is asked for, or as it is freed. Returns 0 to refuse. */
typedef int heaptrace_hook(enum heaptrace_operation operation, const struct heaptrace_block *block,
                           void *context);

/* Each function stands here once, with what it does in a release build. */
#ifdef NDEBUG
#define HEAPTRACE_FUNCTION_(declaration, ...)                                                      \
	static __inline__ declaration __VA_ARGS__ struct heaptrace_block
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#define HEAPTRACE_FUNCTION_(declaration, ...) __attribute__((visibility("default"))) declaration
#endif

/* clang-format off */
HEAPTRACE_FUNCTION_(void *heaptrace_malloc(size_t size, int type, const char *file, int line),
	{ return malloc(size); });
HEAPTRACE_FUNCTION_(void *heaptrace_calloc(size_t count, size_t size, int type, const char *file, int line),
	{ return calloc(count, size); });
HEAPTRACE_FUNCTION_(void *heaptrace_realloc(void *pointer, size_t size, const char *file, int line),
	{ return realloc(pointer, size); });
HEAPTRACE_FUNCTION_(char *heaptrace_strdup(const char *text, int type, const char *file, int line),
	{ return text ? __builtin_strdup(text) : NULL; });
HEAPTRACE_FUNCTION_(void heaptrace_free(void *pointer, const char *file, int line),
	{ free(pointer); });

/* How many blocks are damaged. */
HEAPTRACE_FUNCTION_(long heaptrace_check(void), { return 0; });
/* 0 turns either off. */
HEAPTRACE_FUNCTION_(int heaptrace_check_every(uint64_t calls), { return 0; });
HEAPTRACE_FUNCTION_(int heaptrace_break_at(uint64_t request), { return 0; });
HEAPTRACE_FUNCTION_(int heaptrace_set_hook(heaptrace_hook *hook, void *context), { return 0; });

HEAPTRACE_FUNCTION_(int heaptrace_checkpoint(struct heaptrace_state *state),
	{ memset(state, 0, sizeof *state); return 0; });
/* 1 if the normal or client blocks differ. `difference` may be NULL. */
HEAPTRACE_FUNCTION_(int heaptrace_difference(struct heaptrace_state *difference,
	const struct heaptrace_state *earlier, const struct heaptrace_state *later),
	{ if (difference) memset(difference, 0, sizeof *difference); return 0; });
/* Both count blocks; `since` may be NULL. Without a visitor they list them on standard error. */
HEAPTRACE_FUNCTION_(long heaptrace_walk(const struct heaptrace_state *since,
	heaptrace_visitor *visit, void *context), { return 0; });
HEAPTRACE_FUNCTION_(long heaptrace_leaks(const struct heaptrace_state *since,
	heaptrace_visitor *visit, void *context), { return 0; });

/* The live block that the pointer points into. */
HEAPTRACE_FUNCTION_(int heaptrace_find(const void *pointer, struct heaptrace_block *block),
	{ return -1; });
HEAPTRACE_FUNCTION_(int heaptrace_set_type(void *pointer, int type), { return 0; });
HEAPTRACE_FUNCTION_(int heaptrace_ignore(void *pointer), { return 0; });
/* Names the test case that begins, for the findings of a recording. NULL ends it. */
HEAPTRACE_FUNCTION_(int heaptrace_mark(const char *name), { return 0; });

/* `pool` is any address that tells one pool from another. */
HEAPTRACE_FUNCTION_(int heaptrace_pool_alloc(void *pool, void *piece, size_t size), { return 0; });
HEAPTRACE_FUNCTION_(int heaptrace_pool_free(void *pool, void *piece), { return 0; });
HEAPTRACE_FUNCTION_(int heaptrace_pool_clear(void *pool), { return 0; });
/* clang-format on */

#undef HEAPTRACE_FUNCTION_
#ifdef NDEBUG
#pragma GCC diagnostic pop
#endif

#ifdef __cplusplus
}
#endif

#if defined(HEAPTRACE_MAP_ALLOC) && !defined(NDEBUG)
#ifdef __cplusplus
/* For std::malloc and its like. */
namespace std
{
using ::heaptrace_calloc;
using ::heaptrace_free;
using ::heaptrace_malloc;
using ::heaptrace_realloc;
} /* namespace std */
#endif
#undef strdup
#define malloc(...) heaptrace_malloc(__VA_ARGS__, HEAPTRACE_BLOCK_NORMAL, __FILE__, __LINE__)
#define calloc(...) heaptrace_calloc(__VA_ARGS__, HEAPTRACE_BLOCK_NORMAL, __FILE__, __LINE__)
#define realloc(...) heaptrace_realloc(__VA_ARGS__, __FILE__, __LINE__)
#define strdup(...) heaptrace_strdup(__VA_ARGS__, HEAPTRACE_BLOCK_NORMAL, __FILE__, __LINE__)
#define free(...) heaptrace_free(__VA_ARGS__, __FILE__, __LINE__)
#endif

#endif
