#include "guest/loader/originals.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"

#include <dlfcn.h>

#define FIND(name) originals.name = dlsym(RTLD_NEXT, #name);

struct originals originals;

void originals_find(void)
{
	HOOKED_FUNCTIONS(FIND)
}

void *original_named(const char *name)
{
	return dynamic_find(linking_next_definer(linking.next, name), name);
}
