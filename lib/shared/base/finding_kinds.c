#include "shared/base/finding_kinds.h"

#include <strings.h>

const struct finding_kind_info finding_kinds[FINDING_KIND_COUNT] = {
	[ERROR_OVERFLOW] = {
		.name = "overflow",
		.class = FINDING_CLASS_BAD_ACCESS,
		.leaves_damage = true,
		.title = "Access past the end of a heap block",
		.advice = "Check the index or length against the size that was allocated.",
	},
	[ERROR_UNDERFLOW] = {
		.name = "underflow",
		.class = FINDING_CLASS_BAD_ACCESS,
		.leaves_damage = true,
		.title = "Access before the start of a heap block",
		.advice = "Look for a negative index, or a pointer moved back too far.",
	},
	[ERROR_DOUBLE_FREE] = {
		.name = "double-free",
		.class = FINDING_CLASS_BAD_FREE,
		.title = "A heap block is freed twice",
		.advice = "Give the block one owner, and clear pointers to it once freed.",
	},
	[ERROR_INVALID_FREE] = {
		.name = "invalid-free",
		.class = FINDING_CLASS_BAD_FREE,
		.title = "A pointer that is no heap block is freed",
		.advice = "Free only the pointer that the allocator returned.",
	},
	[ERROR_MISMATCHED_FREE] = {
		.name = "mismatched-free",
		.class = FINDING_CLASS_BAD_FREE,
		.title = "A block is released by the wrong function",
		.advice = "Pair malloc with free, new with delete, new[] with delete[].",
	},
	[ERROR_WRITE_AFTER_FREE] = {
		.name = "write-after-free",
		.class = FINDING_CLASS_BAD_ACCESS,
		.leaves_damage = true,
		.title = "A freed heap block is written",
		.advice = "Free the block later, or drop the pointers that outlive it.",
	},
	[ERROR_READ_AFTER_FREE] = {
		.name = "read-after-free",
		.class = FINDING_CLASS_BAD_ACCESS,
		.title = "A freed heap block is read",
		.advice = "Free the block later, or drop the pointers that outlive it.",
	},
	[FINDING_CRASH] = {
		.name = "crash",
		.class = FINDING_CLASS_CRASH,
		.rank = 1,
		.title = "The program crashed",
		.advice = "Fix any heap errors first: they may be the cause.",
	},
	[FINDING_HANG] = {
		.name = "hang",
		.class = FINDING_CLASS_HANG,
		.rank = 2,
		.title = "The program hung after an allocation failed",
		.advice = "Look for an endless retry, or a lock that the error path keeps.",
	},
	[FINDING_LEAK] = {
		.name = "leak",
		.class = FINDING_CLASS_LEAK,
		.rank = 3,
		.title = "Memory leak",
		.advice = "Free the block before the last pointer to it goes. "
		          "Begin with direct leaks: they hold the indirect ones.",
	},
	[FINDING_UNFREED] = {
		.name = "unfreed",
		.class = FINDING_CLASS_LEAK,
		.rank = 4,
		.title = "A heap block is never freed",
		.advice = "Free the block before the program ends.",
	},
};

const char *finding_kind_name(enum finding_kind kind)
{
	return finding_kinds[kind].name;
}

const char *error_kind_name(enum error_kind kind)
{
	return finding_kinds[kind].name;
}

bool finding_kind_parse(const char *name, enum finding_kind *kind)
{
	for (*kind = 0; *kind < FINDING_KIND_COUNT; ++*kind)
		if (strcasecmp(name, finding_kinds[*kind].name) == 0)
			return true;
	return false;
}
