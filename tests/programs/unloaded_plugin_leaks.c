/*
 * A plugin keeps a block in a static variable and is unloaded, so the block is lost and its code
 * is no longer mapped.
 */
#include "scrub.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
static char *volatile table;

void plugin_start(void)
{
	table = malloc(200); /* SITE */
	memset(table, 'p', 200);
}
#else
int main(int argc, char **argv)
{
	void *lib = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;

	if (!lib)
		return 2;
	((void (*)(void))dlsym(lib, "plugin_start"))();
	dlclose(lib);
	scrub();
	return 0;
}
#endif
