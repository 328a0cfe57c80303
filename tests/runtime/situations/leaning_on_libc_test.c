/* Programs that lean on their allocator or libc, or get past them. */
#include "support/situations.h"

#define LINKS(library) .flags = "-Wl,--no-as-needed -l:" library, WITH_LIBRARY(library)
#define BEHIND_SHIM(flags)                                                                         \
	.prepare = "gcc -w -D_GNU_SOURCE -shared -fPIC " flags                                     \
		   " \"$PROGRAMS\"/refusing_shim.c -o shim.so;"                                    \
		   "export LD_PRELOAD=$PWD/shim.so;"
#define DLSYM_DOES_NOT_ALLOCATE "! LD_TRACE_LOADED_OBJECTS=1 ./app | grep libpthread"
#define BUILT_WITH(flags)                                                                                   \
	.prepare =                                                                                          \
		"echo '{ local: *; };' >hide.map;"                                                          \
		"gcc -w -D_GNU_SOURCE -fno-builtin \"$SOURCE\" -o app -Wl,--version-script=hide.map " flags \
		";"
/* A library that looks up symbols as a shim does, but passes no call on. */
#define LINKS_WOULD_BE_SHIM(flags)                                                                 \
	.prepare =                                                                                 \
		"gcc -w -D_GNU_SOURCE -DOWN_MALLOC -DOWN_FREE -shared -fPIC -Wl,-u,dlsym " flags   \
		" \"$SOURCE\" -o own.so -ldl; "                                                    \
		"gcc -w -D_GNU_SOURCE -fno-builtin \"$SOURCE\" ./own.so -o app -ldl;"

static const struct situation situations[] = {
	{ "asks_about_heap.c", "./app good_sizes", LINKS("libjemalloc.so.2") },
	{ "asks_about_heap.c", "./app good_sizes", LINKS("libmimalloc.so") },
	{ "asks_about_heap.c", "./app good_sizes", LINKS("libtcmalloc_minimal.so.4") },
	{ "asks_about_heap.c", "./app statistics", LOSES(0, 0) },
	{ "asks_about_heap.c", "./app frees_protected", .debug_only = true },
	{ "asks_about_heap.c", "./app behind_shim", LEAKS, BEHIND_SHIM(""),
	  .needs = DLSYM_DOES_NOT_ALLOCATE },
	{ "asks_about_heap.c", "./app behind_shim by_inner_name", LEAKS,
	  BEHIND_SHIM("-DBY_INNER_NAME") },
	{ "asks_about_heap.c", "./app turns_leaks_off", LOSES(0, 0) },
	{ "starts_other_programs.c", "./app damage_then_exec", .errors = "overflow" },
	{ "starts_other_programs.c", "./app damage_in_child", .errors = "overflow" },
	{ "starts_other_programs.c", "./app environment_changes", LOSES(0, 0) },
	{ "starts_other_programs.c", "./app launches_on_small_stacks", .flags = "-Wl,-z,now",
	  LOSES(3, 120) },
	{ "starts_other_programs.c", "./app vforks_leave_no_mappings", LOSES(0, 0) },
	{ "has_unseen_heap.c", .flags = "-DOWN_MALLOC", .incomplete = "its own malloc" },
	{ "has_unseen_heap.c", "./app base", LOSES(0, 0) },
	{ "has_unseen_heap.c", "./app base", LINKS_WOULD_BE_SHIM(""), .debug_only = true,
	  .incomplete = "its own malloc" },
	/* The proxy of TBB's allocator is like this. */
	{ "has_unseen_heap.c", "./app base",
	  LINKS_WOULD_BE_SHIM("-Wl,--defsym=__libc_malloc=malloc"), .debug_only = true,
	  LOSES(0, 0) },
	{ "has_unseen_heap.c", "./app new", .incomplete = "dlmopen" },
	{ "has_unseen_heap.c", BUILT_WITH("-DOWN_MALLOC"), .incomplete = "linked into" },
	{ "has_unseen_heap.c", BUILT_WITH("-s -l:libjemalloc_pic.a -lm"),
	  .incomplete = "linked into",
	  .needs = "test -e $(gcc -print-file-name=libjemalloc_pic.a)" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
