#include "host/stacks/fold.h"

#include "host/stacks/site.h"
#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		if (starts_with(text, prefixes[i]))
			return true;
	return false;
}

bool frame_is_scaffolding(const struct frame *frame)
{
	static const char *const standard[] = { "std::", "__gnu_cxx::" };
	static const char *const frameworks[] = { "testing::",   "RUN_ALL_TESTS", "Catch::",
		                                  "doctest::",   "srunner_",      "tcase_run_",
		                                  "cmocka_run_", "_cmocka_run_" };
	static const char *const modules[] = { "libstdc++.", "libc++.", "libgtest", "libcmocka.",
		                               "libcheck." };

	if (starts_with_any(frame->function, frameworks, COUNT_OF(frameworks)) ||
	    (frame->module &&
	     starts_with_any(lbasename(frame->module), modules, COUNT_OF(modules))))
		return true;
	/* The user's own specialisation of std::hash is theirs. */
	if (frame->is_own && frame->line)
		return false;
	return starts_with_any(frame->function, standard, COUNT_OF(standard)) ||
	       (frame->path && strstr(frame->path, "/include/c++/"));
}

const struct stack *stack_folded(struct stack_pool *pool, const struct stack *stack)
{
	const struct stack *site = stack_past_wrappers(stack);
	ARRAY(const struct frame *) kept = { 0 };
	const struct stack *folded = NULL;

	for (; stack; stack = stack->caller)
		if ((stack == site && stack->frame->line) || !stack->caller ||
		    !frame_is_scaffolding(stack->frame) ||
		    !frame_is_scaffolding(stack->caller->frame))
			array_push(&kept, stack->frame);
	while (kept.count)
		folded = pool_stack(pool, kept.items[--kept.count], folded);
	array_free(&kept);
	return folded;
}
