#include "guest/loader/originals.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "shared/system/glibc.h"

#define FIND(name) originals.name = original_named(#name);

struct originals originals;

void originals_find(void)
{
	HOOKED_FUNCTIONS(FIND)
}

/* Not by dlsym, which before glibc 2.34 allocates, and so starts an allocator that needs these. */
void *original_named(const char *name)
{
	const struct link_map *next = dynamic_definer(dynamic_own_module()->l_next, name);
	void *found = dynamic_find(next ? next : glibc_object().map, name);

	return !found && archive_find ? archive_find(name) : found;
}
