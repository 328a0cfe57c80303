#include "guest/loader/linking.h"

#include "guest/loader/dynamic.h"
#include "shared/system/glibc.h"

struct linking linking;

static bool is_library(const struct link_map *map)
{
	return dynamic_note(map, LIBRARY_NOTE, NT_VERSION, NULL);
}

/*
 * The copy whose malloc the program calls is the one. The preload has all of libheaptrace.so's
 * names and so replaces it, but it cannot come before an executable that holds libheaptrace.a.
 */
void linking_survey(void)
{
	const struct link_map *first = dynamic_first_module();
	const struct link_map *ours = dynamic_own_module();
	const struct link_map *definer = dynamic_definer(first, "malloc");
	const struct link_map *allocator = definer ? definer : ours;
	const struct link_map *loader = dynamic_definer(first, GLIBC_LOADER_SYMBOL);

	linking = (struct linking){ .own_malloc = allocator != ours ? allocator : NULL,
		                    .next = ours->l_next,
		                    .loader = loader ? dynamic_code(loader) : (struct range){ 0 } };

	for (const struct link_map *map = first; map; map = map->l_next)
		linking.has_library |= is_library(map);
	if (&library_note)
		linking.is_chosen = allocator == ours;
	else if (is_library(allocator))
		linking.next = allocator;
	else
		linking.is_chosen = dynamic_definer(first, RUNTIME_MARK) == ours;
}

const struct link_map *linking_next_definer(const struct link_map *map, const char *name)
{
	map = dynamic_definer(map, name);
	/* Only an executable's copy of the runtime comes before the one who asks. */
	while (map && map->l_prev && (is_library(map) || dynamic_find(map, RUNTIME_MARK)))
		map = dynamic_definer(map->l_next, name);
	return map;
}
