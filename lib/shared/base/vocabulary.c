#include "shared/base/vocabulary.h"

const char *mode_name(enum heap_mode mode)
{
	static const char *const names[MODE_COUNT] = { "debug", "release", "imported" };

	return names[mode];
}

const char *call_name(enum heap_call call)
{
	static const char *const names[CALL_COUNT] = {
		[CALL_MALLOC] = "malloc",
		[CALL_CALLOC] = "calloc",
		[CALL_REALLOC] = "realloc",
		[CALL_MEMALIGN] = "memalign",
		[CALL_POSIX_MEMALIGN] = "posix_memalign",
		[CALL_ALIGNED_ALLOC] = "aligned_alloc",
		[CALL_VALLOC] = "valloc",
		[CALL_PVALLOC] = "pvalloc",
		[CALL_NEW] = "new",
		[CALL_NEW_NOTHROW] = "new(nothrow)",
		[CALL_NEW_ARRAY] = "new[]",
		[CALL_NEW_ARRAY_NOTHROW] = "new[](nothrow)",
		[CALL_POOL] = "pool",
		[CALL_FREE] = "free",
		[CALL_DELETE] = "delete",
		[CALL_DELETE_ARRAY] = "delete[]",
	};

	return names[call];
}

const char *moment_name(enum error_moment moment)
{
	static const char *const names[MOMENT_COUNT] = {
		[MOMENT_FREE] = "free",   [MOMENT_REUSE] = "reuse", [MOMENT_EXIT] = "exit",
		[MOMENT_CRASH] = "crash", [MOMENT_CHECK] = "check", [MOMENT_ACCESS] = "access",
	};

	return names[moment];
}
