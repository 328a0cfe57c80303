/* A host of lib/plugin.so, which is this file built with PLUGIN. */
#include "situation.h"

#include <dlfcn.h>

#ifdef PLUGIN
#ifndef ENTRY
#define ENTRY first_entry
#endif
void ENTRY(void)
{
	memset(malloc(40), 'p', 40); /* SITE */
}
#else
static void *call(const char *path, int flags, const char *entry)
{
	void *library = dlopen(path, RTLD_NOW | flags);

	CHECK(library);
	((void (*)(void))dlsym(library, entry))();
	return library;
}

static void by_runpath(void)
{
	call("plugin.so", 0, "first_entry");
}

static void by_origin(void)
{
	call("$ORIGIN/lib/plugin.so", 0, "first_entry");
}

static void bound_deeply(void)
{
	call("lib/plugin.so", RTLD_DEEPBIND, "first_entry");
}

static void another_at_same_address(void)
{
	dlclose(call("lib/plugin.so", 0, "first_entry"));
	dlclose(call("lib/second.so", 0, "second_entry"));
}

static void rebuilt(void)
{
	dlclose(call("lib/plugin.so", 0, "first_entry"));
	CHECK(rename("lib/second.so", "lib/plugin.so") == 0);
	dlclose(call("lib/plugin.so", 0, "second_entry"));
}

static void deleted_while_loaded(void)
{
	void *library = dlopen("lib/plugin.so", RTLD_NOW);

	CHECK(unlink("lib/plugin.so") == 0);
	((void (*)(void))dlsym(library, "first_entry"))();
}

SITUATIONS(SITUATION(by_runpath), SITUATION(by_origin), SITUATION(bound_deeply),
           SITUATION(another_at_same_address), SITUATION(rebuilt), SITUATION(deleted_while_loaded))
#endif
