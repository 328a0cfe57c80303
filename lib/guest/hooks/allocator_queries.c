#include "guest/hooks/allocator_queries.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "shared/heap/heap.h"

#include <malloc.h>
#include <string.h>

/* tcmalloc's methods, which its C functions call too. */
#define ALLOCATED_SIZE "_ZN22TCMallocImplementation16GetAllocatedSizeEPKv"
#define ESTIMATED_SIZE "_ZN22TCMallocImplementation25GetEstimatedAllocatedSizeEm"
#define OWNERSHIP "_ZN22TCMallocImplementation12GetOwnershipEPKv"

enum {
	TCMALLOC_OWNED = 1
};

static size_t (*next_allocated_size)(void *, void *);
static int (*next_ownership)(void *, const void *);
static bool (*next_is_in_heap)(const void *);

/* No more may be used than was asked for, since the guard comes next. */
static size_t good_size(size_t size)
{
	return size <= MAX_BLOCK_SIZE ? size : 0;
}

static size_t estimated_size(void *self, size_t size)
{
	(void)self;
	return size;
}

static size_t allocated_size(void *self, void *pointer)
{
	return heap_owns(pointer) ? malloc_usable_size(pointer)
	                          : next_allocated_size(self, pointer);
}

static int ownership(void *self, const void *pointer)
{
	return heap_owns(pointer) ? TCMALLOC_OWNED : next_ownership(self, pointer);
}

static bool is_in_heap(const void *pointer)
{
	return heap_owns(pointer) || next_is_in_heap(pointer);
}

/* clang-format off */
#define QUERIES(X) \
	X("nallocx", good_size) X("tc_nallocx", good_size) X("malloc_good_size", good_size) \
	X("mi_good_size", good_size) X("mi_malloc_good_size", good_size) \
	X("mi_is_in_heap_region", is_in_heap) X("mi_check_owned", is_in_heap) \
	X(ALLOCATED_SIZE, allocated_size) X(ESTIMATED_SIZE, estimated_size) X(OWNERSHIP, ownership)
/* clang-format on */
#define AS_NAME(name, answer) name,
#define AS_ANSWER(name, answer) answer,

static const char *const names[] = { QUERIES(AS_NAME) };
static void *const answers[] = { QUERIES(AS_ANSWER) };

static void *answer_for(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i]) == 0)
			return dynamic_find(next_allocator.module, name) ? answers[i] : NULL;
	return NULL;
}

/* In the allocator itself, only its table of methods is changed. */
static void *answer_for_method(const char *name)
{
	return *name == '_' ? answer_for(name) : NULL;
}

void allocator_queries_start(void)
{
	const struct link_map *allocator = next_allocator.module;

	next_allocated_size = dynamic_find(allocator, ALLOCATED_SIZE);
	next_ownership = dynamic_find(allocator, OWNERSHIP);
	next_is_in_heap = dynamic_find(allocator, "mi_is_in_heap_region");
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next)
		dynamic_rebind(map, map == allocator ? answer_for_method : answer_for);
	dynamic_redirect(allocator, names, COUNT_OF(names), answer_for);
}
