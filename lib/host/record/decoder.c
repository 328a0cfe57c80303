#include "host/record/decoder.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdlib.h>

const bool decoder_is_built_in = true;

void decoder_find(char path[PATH_MAX])
{
	Dl_info library;

	/* Asked for by name: without -pie, the function's address would be our own stub's. */
	if (ZYDIS_VERSION_MAJOR(ZydisGetVersion()) != ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) ||
	    !dladdr(dlsym(RTLD_DEFAULT, "ZydisGetVersion"), &library) ||
	    !realpath(library.dli_fname, path))
		*path = '\0';
}
