#include "guest/attach/interpose.h"

#include "guest/attach/attachment.h"
#include "guest/core/calls.h"
#include "guest/hooks/operator_list.h"
#include "guest/loader/dynamic.h"

#include <malloc.h>
#include <stdlib.h>

/*
 * Each name with its hook. Some names share an address, and then the first counts. The allocators'
 * own ways to free are here so that no block seems to stay live.
 */
/* clang-format off */
#define HEAP_CALLS(X) \
	X(malloc, malloc) X(free, free) X(calloc, calloc) X(realloc, realloc) \
	X(memalign, memalign) X(posix_memalign, posix_memalign) X(aligned_alloc, aligned_alloc) \
	X(valloc, valloc) X(pvalloc, pvalloc) X(free_sized, free) X(free_aligned_sized, free) \
	X(dallocx, free) X(sdallocx, free) X(mi_free, free) X(tc_free, free)
#define MAPPING_CALLS(X) X(mmap, mmap) X(mmap64, mmap) X(munmap, munmap) X(mremap, mremap)
/* clang-format on */
#define ALL_CALLS(X, OPERATOR)                                                                     \
	MAPPING_CALLS(X) HEAP_CALLS(X) NEW_OPERATORS(OPERATOR) DELETE_OPERATORS(OPERATOR)

#define AS_INDEX(name, ...) INDEX_##name,
#define AS_NAME(name, ...) #name,
#define AS_FRONT(name, ...) front_##name,

enum call_index {
	ALL_CALLS(AS_INDEX, AS_INDEX) INTERPOSED_COUNT
};

/* All of these take their arguments in the general registers. */
typedef void *any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* What the program called until now; NULL for a name that is left alone. */
static any_function *definitions[INTERPOSED_COUNT];

/* The C++ library's operators call malloc and free. Those of an allocator do not, and get these. */
#define DEFINE_NEW(name, call, parameters, align, tag)                                             \
	static void *hook_##name parameters                                                        \
	{                                                                                          \
		size_t alignment = (align);                                                        \
		void *block =                                                                      \
			call_allocate(CALL_SITE(), size,                                           \
		                      alignment ? (unsigned)__builtin_ctzll(alignment) : 0, call); \
                                                                                                   \
		return block ? block                                                               \
		             : definitions[INDEX_##name](size,                                     \
		                                         alignment ? alignment : (uintptr_t)(tag), \
		                                         (uintptr_t)(tag), 0, 0, 0);               \
	}

#define DEFINE_DELETE(name, call, ...)                                                             \
	static void hook_##name(void *pointer)                                                     \
	{                                                                                          \
		call_free(CALL_SITE(), pointer, call);                                             \
	}

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

/* Even without a recorder, the unwinder must forget a module that is unloaded. */
static ALWAYS_INLINE any_function *choose(enum call_index index, void *hook, uintptr_t caller,
                                          uintptr_t first_argument)
{
	if (attachment_wants_call())
		return (any_function *)hook;
	if (index == INDEX_free && unlikely(range_holds(linking.loader, caller)) && first_argument)
		unwind_loader_frees((const void *)first_argument);
	return definitions[index];
}

/* The call is a jump, so the hook sees the program's return address. */
#define DEFINE_FRONT(name, hook)                                                                   \
	static void *front_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
	                          uintptr_t f)                                                     \
	{                                                                                          \
		return choose(INDEX_##name, (void *)(hook),                                        \
		              (uintptr_t)__builtin_return_address(0), a)(a, b, c, d, e, f);        \
	}
#define DEFINE_OPERATOR_FRONT(name, ...) DEFINE_FRONT(name, hook_##name)

ALL_CALLS(DEFINE_FRONT, DEFINE_OPERATOR_FRONT)

static const char *const names[] = { ALL_CALLS(AS_NAME, AS_NAME) };
static any_function *const fronts[] = { ALL_CALLS(AS_FRONT, AS_FRONT) };

static void *front_for_name(const char *name)
{
	size_t index = 0;

	while (names[index] != name)
		index++;
	return (void *)fronts[index];
}

/* By its value, so that a pointer which the program has since changed is left alone. */
static void replace_if_interposed(const struct link_map *map, uintptr_t slot)
{
	any_function *value = slot % sizeof value ? NULL : *(any_function *const *)slot;

	for (size_t i = 0; value && i < INTERPOSED_COUNT; i++) {
		if (value == definitions[i]) {
			dynamic_store(map, slot, (void *)fronts[i]);
			return;
		}
	}
}

static void replace_in_table(const struct link_map *map, ElfW(Sxword) table, ElfW(Sxword) size)
{
	const ElfW(Rela) *relocations = dynamic_table(map, table);

	for (size_t i = 0, count = dynamic_value(map, size) / sizeof *relocations; i < count; i++)
		if (cpu_relocation_stores_address(&relocations[i]))
			replace_if_interposed(map, map->l_addr + relocations[i].r_offset);
}

static void replace_in_module(const struct link_map *map)
{
	replace_in_table(map, DT_RELA, DT_RELASZ);
	replace_in_table(map, DT_JMPREL, DT_PLTRELSZ);
	/* Since glibc 2.32 the loader keeps its allocator in variables, which it then seals. */
	if (range_holds(linking.loader, map->l_addr)) {
		struct range sealed = dynamic_relro(map);

		for (uintptr_t slot = ROUND_UP(sealed.start, sizeof slot);
		     slot + sizeof slot <= sealed.end; slot += sizeof slot)
			replace_if_interposed(map, slot);
	}
}

void interpose_all(void)
{
	const struct link_map *first = dynamic_first_module();

	/* From here on, lazy bindings and libraries that are loaded later lead to us. */
	for (size_t i = 0; i < INTERPOSED_COUNT; i++) {
		const struct link_map *definer = dynamic_definer(first, names[i]);

		if (!definer || (i >= INDEX_malloc && definer != next_allocator.module))
			continue;
		definitions[i] = (any_function *)dynamic_find(definer, names[i]);
		dynamic_redirect(definer, &names[i], 1, front_for_name);
	}
	for (const struct link_map *map = first; map; map = map->l_next)
		if (map != dynamic_own_module() &&
		    (map != next_allocator.module || next_allocator.is_glibc))
			replace_in_module(map);
}
