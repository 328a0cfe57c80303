#include "guest/inspect/unseen_heaps.h"

#include "guest/core/announce.h"
#include "guest/core/policy.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/next.h"
#include "guest/loader/symbol_file.h"
#include "shared/base/system_path.h"
#include "shared/system/cpu.h"

/* Messages of theirs, by which they are known in a stripped file too. */
#define JEMALLOC_TEXT "<jemalloc>: Error in "
#define MIMALLOC_TEXT "mimalloc: warning: "
#define TCMALLOC_TEXT "tcmalloc: large alloc "

static bool defines_malloc(const struct link_map *map)
{
	struct symbol_file file = symbol_file_open(map);
	bool defines = symbol_file_find(&file, "malloc");

	symbol_file_close(&file);
	return defines;
}

/* The tests that read a module's imports come first: they are quick, and nearly all modules fail
 * them. */
static bool hides_allocator(const struct link_map *map)
{
	if (dynamic_find(map, "malloc") || map == dynamic_own_module() ||
	    path_is_system(map->l_name))
		return false;
	bool manages_memory = dynamic_imports(map, "madvise") || dynamic_imports(map, "sbrk");

	/* Under a prefix, jemalloc serves a program that also uses malloc. */
	if (dynamic_imports(map, "malloc"))
		return !map->l_prev && manages_memory && dynamic_holds_text(map, JEMALLOC_TEXT);
	if (manages_memory &&
	    (dynamic_holds_text(map, JEMALLOC_TEXT) || dynamic_holds_text(map, MIMALLOC_TEXT) ||
	     dynamic_holds_text(map, TCMALLOC_TEXT)))
		return true;
	return !map->l_prev && !dynamic_imports(map, "free") && defines_malloc(map);
}

const char *unseen_heaps_find(void)
{
	if (!policy_sees_programs_heap())
		return "The program has its own malloc, so its heap was not seen; build it with "
		       "the "
		       "system's malloc, or with its allocator as a shared library.";
	if (*next_allocator.coverage_gap)
		return next_allocator.coverage_gap;
	if (cpu_checks_memory_tags())
		return "The process uses memory tagging, so its memory could not be scanned for "
		       "leaks; "
		       "take glibc.mem.tagging out of GLIBC_TUNABLES.";
	if (!announce_may_be_gated())
		return NULL;
	for (const struct link_map *map = dynamic_first_module(); map && !glibc_is_unloading();
	     map = map->l_next)
		if (hides_allocator(map))
			return "An allocator is linked into the program or one of its libraries, "
			       "so its "
			       "heap was not seen; build with the system's malloc, or with the "
			       "allocator as a shared library.";
	return NULL;
}
