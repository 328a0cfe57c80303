#include "host/stacks/site.h"

#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"
#include "shared/base/system_path.h"

#include <fnmatch.h>

static text_array wrapper_globs;

void site_add_wrapper(const char *glob)
{
	array_push(&wrapper_globs, glob);
}

/* By its bare name, or by its qualified one with or without the parameters. */
static bool is_named_wrapper(const struct frame *frame, const char *name, size_t length)
{
	if (!wrapper_globs.count || !length)
		return false;
	char *qualified = xstrndup(frame->function, (size_t)(name - frame->function) + length);
	const char *names[] = { frame->function, qualified, qualified + (name - frame->function) };
	bool is_named = false;

	for (size_t i = 0; i < wrapper_globs.count; i++)
		for (size_t j = 0; j < COUNT_OF(names); j++)
			is_named |= fnmatch(wrapper_globs.items[i], names[j], 0) == 0;
	free(qualified);
	return is_named;
}

bool frame_is_c_runtime(const struct frame *frame)
{
	return frame->module && path_is_language_runtime(frame->module);
}

/*
 * A static library's code lies in the user's module, and so looks like their own. It is told by
 * having no lines, while a caller in the same module has them.
 */
static const struct stack *past_static_libraries(const struct stack *stack)
{
	for (const struct stack *part = stack; part && part->frame->module == stack->frame->module;
	     part = part->caller)
		if (part->frame->is_own && part->frame->line)
			return part;
	return stack;
}

const struct stack *stack_own_part(const struct stack *stack)
{
	for (const struct stack *part = stack; part; part = part->caller)
		if (part->frame->is_own)
			return past_static_libraries(part);
	for (const struct stack *part = stack; part && part->caller; part = part->caller)
		if (!frame_is_c_runtime(part->frame))
			return part;
	return stack;
}

bool frame_is_wrapper(const struct frame *frame)
{
	static const char *const prefixes[] = { "x", "e", "z", "g_", "my_", "safe_", "checked_" };
	static const char *const calls[] = { "alloc",   "malloc", "malloc0", "calloc",
		                             "realloc", "strdup", "strndup", "memdup" };
	size_t length;
	const char *name = frame_short_name(frame, &length);

	if (starts_with(name, "operator new") || is_named_wrapper(frame, name, length))
		return true;
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (!starts_with(name, prefixes[i]))
			continue;
		size_t skipped = strlen(prefixes[i]);

		for (size_t j = 0; j < COUNT_OF(calls); j++)
			if (length == skipped + strlen(calls[j]) &&
			    starts_with(name + skipped, calls[j]))
				return true;
	}
	return false;
}

const struct stack *stack_past_wrappers(const struct stack *stack)
{
	const struct stack *part = stack_own_part(stack);

	while (part && frame_is_wrapper(part->frame)) {
		const struct stack *next = stack_own_part(part->caller);

		if (!next || next->frame->is_own != part->frame->is_own)
			break;
		part = next;
	}
	return part;
}

const struct frame *stack_site(const struct stack *stack)
{
	const struct stack *part = stack_past_wrappers(stack);

	return part ? part->frame : NULL;
}

size_t stack_useful_depth(const struct stack *stack)
{
	size_t depth = 0;
	size_t own_depth = 0;

	for (; stack; stack = stack->caller) {
		const char *function = stack->frame->function;

		depth++;
		if (stack->frame->is_own)
			own_depth = depth;
		if (function && starts_with(function, "__libc_start_"))
			return own_depth ? own_depth : depth;
	}
	return own_depth ? own_depth : depth;
}
