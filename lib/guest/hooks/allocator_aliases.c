#include "guest/hooks/allocator_aliases.h"

#include "guest/core/calls.h"
#include "guest/hooks/allocator_queries.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "shared/system/glibc.h"

#include <malloc.h>
#include <stdio.h>

/* jemalloc's flags. */
enum {
	ALIGNMENT_LOG2_MASK = 0x3F,
	FLAG_ZERO = 0x40,
	ARENA_SHIFT = 20
};

static void *(*next_mallocx)(size_t, int);

static void *allocate_with_flags(struct call_site site, size_t size, int flags)
{
	/* An arena that the program has made may stand for a special kind of memory. */
	if (flags >> ARENA_SHIFT)
		return next_mallocx(size, flags);
	unsigned alignment_log2 = flags & ALIGNMENT_LOG2_MASK;
	void *block = call_allocate(site, size, alignment_log2,
	                            alignment_log2 ? CALL_MEMALIGN : CALL_MALLOC);

	if (block && flags & FLAG_ZERO)
		memset(block, 0, malloc_usable_size(block));
	return block;
}

static void *own_mallocx(size_t size, int flags)
{
	return allocate_with_flags(CALL_SITE(), size, flags);
}

static void *own_rallocx(void *pointer, size_t size, int flags)
{
	struct call_site site = CALL_SITE();

	if (!flags)
		return call_reallocate(site, pointer, size);
	void *block = allocate_with_flags(site, size, flags);

	if (block) {
		memcpy(block, pointer, MIN(malloc_usable_size(pointer), malloc_usable_size(block)));
		call_free(site, pointer, CALL_FREE);
	}
	return block;
}

static void *own_zalloc(size_t size)
{
	return call_allocate(CALL_SITE(), size, 0, CALL_CALLOC);
}

/*
 * Each with the standard function that does the same, given the first few of its arguments.
 * xallocx may always decline to resize.
 */
/* clang-format off */
#define ALIASES(X) \
	X(__libc_malloc, malloc) X(__libc_calloc, calloc) X(__libc_realloc, realloc) \
	X(__libc_free, free) X(__libc_memalign, memalign) X(__libc_valloc, valloc) \
	X(__libc_pvalloc, pvalloc) X(dallocx, free) X(sdallocx, free) \
	X(sallocx, malloc_usable_size) X(xallocx, malloc_usable_size) \
	X(malloc_size, malloc_usable_size) X(reallocarray, reallocarray) X(strdup, strdup) \
	X(strndup, strndup) X(mi_malloc, malloc) X(mi_malloc_small, malloc) \
	X(mi_calloc, calloc) X(mi_realloc, realloc) X(mi_strdup, strdup) X(mi_free, free) \
	X(mi_cfree, free) X(mi_free_size, free) X(mi_free_aligned, free) \
	X(mi_free_size_aligned, free) X(mi_usable_size, malloc_usable_size) \
	X(mi_malloc_size, malloc_usable_size) X(mi_malloc_usable_size, malloc_usable_size) \
	X(tc_malloc, malloc) X(tc_malloc_skip_new_handler, malloc) X(tc_calloc, calloc) \
	X(tc_realloc, realloc) X(tc_memalign, memalign) X(tc_posix_memalign, posix_memalign) \
	X(tc_free, free) X(tc_cfree, free) X(tc_free_sized, free) \
	X(tc_malloc_size, malloc_usable_size)
/* clang-format on */
#define AS_NAME(name, standard) #name,
#define AS_STANDARD(name, standard) #standard,

static const char *const names[] = { "mallocx", "rallocx", "mi_zalloc", ALIASES(AS_NAME) };
static void *const adapters[] = { own_mallocx, own_rallocx, own_zalloc };
static const char *const standard_names[] = { ALIASES(AS_STANDARD) };

static size_t index_of(const char *name)
{
	size_t at = 0;

	while (at < COUNT_OF(names) && strcmp(names[at], name) != 0)
		at++;
	return at;
}

static void *allocators_own(const char *name)
{
	void *function = dynamic_find(next_allocator.module, name);

	return function && index_of(name) < COUNT_OF(names) ? function : NULL;
}

static void *replacement(const char *name)
{
	if (!allocators_own(name))
		return NULL;
	size_t at = index_of(name);

	if (at < COUNT_OF(adapters))
		return adapters[at];
	const char *standard = standard_names[at - COUNT_OF(adapters)];
	void *own = dynamic_find_own(standard);

	return own ? own : dynamic_find(glibc_object().map, standard);
}

static bool handles_blocks(const char *name)
{
	static const char *const verbs[] = { "alloc", "align",  "_new",    "delete",
		                             "dup",   "expand", "realpath" };
	static const char *const queries[] = { "nallocx", "good_size", "stats", "_mode" };
	bool handles = false;

	for (size_t i = 0; i < COUNT_OF(verbs); i++)
		handles |= strstr(name, verbs[i]) != NULL;
	for (size_t i = 0; i < COUNT_OF(queries); i++)
		handles &= !strstr(name, queries[i]);
	return handles;
}

static void *note_if_unfollowed(const char *name)
{
	if ((strncmp(name, "mi_", 3) == 0 || strncmp(name, "tc_", 3) == 0) &&
	    handles_blocks(name) && index_of(name) == COUNT_OF(names) &&
	    dynamic_find(next_allocator.module, name))
		snprintf(next_allocator.coverage_gap, sizeof next_allocator.coverage_gap,
		         "The program uses %s, which heaptrace does not follow, so its heap was "
		         "not checked; build it with plain malloc.",
		         name);
	return NULL;
}

static void rebind_users(dynamic_resolver *resolve)
{
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next)
		if (map != next_allocator.module)
			dynamic_rebind(map, resolve);
}

void allocator_aliases_start(void)
{
	if (next_allocator.is_glibc) {
		if (linking.own_malloc)
			dynamic_rebind(dynamic_first_module(), replacement);
		return;
	}
	rebind_users(note_if_unfollowed);
	if (*next_allocator.coverage_gap)
		return;
	next_mallocx = allocators_own("mallocx");
	dynamic_rebind(next_allocator.module, allocators_own);
	rebind_users(replacement);
	dynamic_redirect(next_allocator.module, names, COUNT_OF(names), replacement);
	if (settings.is_debug)
		allocator_queries_start();
}
