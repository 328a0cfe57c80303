/* Programs that load and unload libraries. */
#include "support/situations.h"

#define PLUGIN_AS(name, flags)                                                                     \
	"mkdir -p lib; gcc -g -w -fno-builtin -DPLUGIN -shared -fPIC \"$SOURCE\" -o lib/" name     \
	" " flags ";"
#define WITH_PLUGIN                                                                                \
	"./app lib/plugin.so", .prepare = PLUGIN_AS("plugin.so", "-lstdc++ -Wl,--as-needed")
#define ONE_PLUGIN .prepare = PLUGIN_AS("plugin.so", "")
#define TWO_PLUGINS                                                                                \
	.prepare = PLUGIN_AS("plugin.so", "") PLUGIN_AS("second.so", "-DENTRY=second_entry")

static const struct situation situations[] = {
	{ "deepbind_plugin_shares_blocks.c", WITH_PLUGIN },
	{ "deepbind_plugin_shares_objects.cpp", WITH_PLUGIN },
	{ "dlopen_races_with_malloc.c", WITH_PLUGIN },
	{ "unloaded_plugin_leaks.c", WITH_PLUGIN, LOSES(1, 200) },
	{ "plugins.c", "./app by_runpath", ONE_PLUGIN, LEAKS, .flags = "'-Wl,-rpath,$ORIGIN/lib'" },
	{ "plugins.c", "./app by_origin", ONE_PLUGIN, LEAKS },
	{ "plugins.c", "./app bound_deeply", ONE_PLUGIN, LEAKS },
	{ "plugins.c", "./app another_at_same_address", TWO_PLUGINS, LOSES(2, 80),
	  .functions = "first_entry second_entry" },
	{ "plugins.c", "./app rebuilt", TWO_PLUGINS, LOSES(2, 80),
	  .functions = "first_entry second_entry" },
	{ "plugins.c", "./app deleted_while_loaded", ONE_PLUGIN, LEAKS,
	  .functions = "first_entry" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
