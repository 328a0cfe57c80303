#include "guest/loader/originals.h"

#include <dlfcn.h>

#define FIND(name) originals.name = dlsym(RTLD_NEXT, #name);

struct originals originals;

void originals_find(void)
{
	HOOKED_FUNCTIONS(FIND)
}
