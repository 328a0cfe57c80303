#include "guest/loader/shims.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"

#include <string.h>

/* The shims are the modules between ours and this one that define malloc. NULL if there are none.
 */
static const struct link_map *allocator;

/* An allocator too may look up symbols, but it also manages memory, or takes glibc's inner names.
 */
static bool is_shim(const struct link_map *map)
{
	return map != glibc_object().map && !dynamic_find(map, GLIBC_INNER_PREFIX "malloc") &&
	       (dynamic_imports(map, GLIBC_INNER_PREFIX "malloc") ||
	        dynamic_imports(map, "dlsym") || dynamic_imports(map, "dlvsym")) &&
	       !dynamic_imports(map, "madvise") && !dynamic_imports(map, "sbrk") &&
	       !dynamic_imports(map, "__sbrk");
}

void shims_find(void)
{
	const struct link_map *map = next_allocator.module;

	if (next_allocator.is_glibc || linking.own_malloc || linking.has_library || !is_shim(map))
		return;
	while (map && is_shim(map))
		map = linking_next_definer(map->l_next, "malloc");
	if (!map)
		return;
	allocator = map;
	next_start(allocator);
	linking.own_malloc = linking_next_definer(linking.next, "malloc");
}

static bool is_heap_call(const char *name)
{
	for (size_t i = 0; i < HEAP_CALL_NAMES; i++)
		if (strcmp(name, heap_call_names[i]) == 0)
			return true;
	return false;
}

static void *own_for_inner_name(const char *name)
{
	size_t length = strlen(GLIBC_INNER_PREFIX);

	return strncmp(name, GLIBC_INNER_PREFIX, length) == 0 && is_heap_call(name + length)
	               ? dynamic_find_own(name + length)
	               : NULL;
}

static void *first_definition(const char *name)
{
	if (!is_heap_call(name))
		return NULL;
	for (const struct link_map *map = linking.next; map != allocator; map = map->l_next)
		if (dynamic_find(map, name))
			return dynamic_find(map, name);
	return dynamic_find_own(name);
}

void shims_put_in_front(void)
{
	const struct link_map *own = dynamic_own_module();

	if (!allocator)
		return;
	/* That is where dlsym leads the last shim. */
	dynamic_redirect(allocator, heap_call_names, HEAP_CALL_NAMES, dynamic_find_own);
	for (const struct link_map *map = linking.next; map != allocator; map = map->l_next)
		dynamic_rebind(map, own_for_inner_name);
	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next)
		if (map != own)
			dynamic_rebind(map, first_definition);
	dynamic_redirect(own, heap_call_names, HEAP_CALL_NAMES, first_definition);
}
