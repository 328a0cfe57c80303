#include "guest/access/native_functions.h"

#include "shared/base/invariant.h"

enum {
	MAX_FUNCTIONS = 128
};

static struct native_function functions[MAX_FUNCTIONS]; /* in address order */
static size_t function_count;

static size_t count_below(uintptr_t pc)
{
	size_t low = 0;

	for (size_t high = function_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (functions[middle].pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct native_function native_functions_next(uintptr_t pc)
{
	size_t at = count_below(pc);

	return at < function_count ? functions[at] : (struct native_function){ .pc = UINTPTR_MAX };
}

void native_functions_add(struct native_function function)
{
	size_t at = count_below(function.pc);

	invariant(function_count < MAX_FUNCTIONS);
	if (!function.pc || native_functions_next(function.pc).pc == function.pc)
		return;
	for (size_t i = function_count++; i > at; i--)
		functions[i] = functions[i - 1];
	functions[at] = function;
}
