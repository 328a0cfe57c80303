/* What delete is told of its block, and operators that a module keeps to itself. */
#include "support/situations.h"

#define MISMATCH .errors = "mismatched-free"
#define STATIC_LIBRARY .flags = "-static-libstdc++"
#define STATIC_PLUGIN(flags)                                                                       \
	.prepare = "test -e plugin.so || g++ -O2 -g -DPLUGIN -shared -fPIC -static-libstdc++ "     \
		   "-Wl,--exclude-libs,ALL \"$SOURCE\" -o plugin.so " flags ";"

static const struct situation situations[] = {
	{ "wrong_deletes.cpp", "./app correct", LOSES(0, 0) },
	{ "wrong_deletes.cpp", "./app correct", STATIC_LIBRARY },
	{ "wrong_deletes.cpp", "./app correct",
	  .flags = "-static-libstdc++ -static-libgcc -rdynamic" },
	{ "wrong_deletes.cpp", "./app through_base", MISMATCH },
	{ "wrong_deletes.cpp", "./app big_through_base", MISMATCH },
	{ "wrong_deletes.cpp", "./app through_second_base", MISMATCH },
	{ "wrong_deletes.cpp", "./app without_alignment", MISMATCH },
	{ "wrong_deletes.cpp", "./app with_alignment", MISMATCH },
	{ "wrong_deletes.cpp", "./app object_as_array", 139,
	  .errors = "crash mismatched-free underflow", .functions = "object_as_array",
	  WITH_ACCESS_CHECKS },
	{ "wrong_deletes.cpp", "./app through_base", MISMATCH, STATIC_LIBRARY, WITH_ACCESS_CHECKS },
	{ "wrong_deletes.cpp", "./app without_alignment", MISMATCH, STATIC_LIBRARY,
	  WITH_ACCESS_CHECKS },
	{ "wrong_deletes.cpp", "./app array_as_object", MISMATCH, STATIC_LIBRARY,
	  WITH_ACCESS_CHECKS },
	{ "wrong_deletes.cpp", "./app object_by_free", MISMATCH, STATIC_LIBRARY,
	  WITH_ACCESS_CHECKS },
	{ "trades_with_static_plugin.cpp", "./app ./plugin.so", STATIC_PLUGIN("") },
	{ "trades_with_static_plugin.cpp", "./app ./plugin.so", STATIC_PLUGIN("-s"),
	  .flags = "-DSTRIPPED" },
	{ "trades_with_static_plugin.cpp", "./app ./plugin.so wrongly", STATIC_PLUGIN("-s"),
	  MISMATCH },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
