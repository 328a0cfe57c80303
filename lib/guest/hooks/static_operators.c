#include "guest/hooks/static_operators.h"

#include "guest/access/native_functions.h"
#include "guest/access/translator.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/private_operators.h"
#include "guest/loader/symbol_file.h"
#include "shared/base/invariant.h"

#include <string.h>

enum {
	MAX_OPERATORS = 20
};

static const char *const support_names[] = { "_ZSt15get_new_handlerv", "__cxa_allocate_exception",
	                                     "__cxa_throw", "_ZTVSt9bad_alloc" };
static void *support[COUNT_OF(support_names)];

void *static_operators_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(support); i++)
		if (strcmp(name, support_names[i]) == 0)
			return support[i];
	return NULL;
}

static void *own_free(const char *name)
{
	return strcmp(name, "free") == 0 ? dynamic_find_own(name) : NULL;
}

/* Whoever wrote such an operator, ours does the same. */
static bool only_forwards(const void *function, void *const all[], size_t count)
{
	const void *target =
		dynamic_branch_target(dynamic_first_module(), cpu_forwarding_jump(function));

	for (size_t i = 0; target && i < count; i++)
		if (target == all[i])
			return true;
	return target == own_free("free");
}

static bool is_librarys(const struct symbol_file *file, const char *name)
{
	if (strcmp(name, "_Znwm") == 0)
		return symbol_file_has_input(file, "new_op.o");
	return strcmp(name, "_ZnwmSt11align_val_t") == 0 &&
	       symbol_file_has_input(file, "new_opa.o");
}

static bool take_over(const struct symbol_file *file, const char *const names[], size_t count)
{
	void *found[MAX_OPERATORS];

	invariant(count <= MAX_OPERATORS);
	if (!is_librarys(file, "_Znwm"))
		return false;
	/* A nothrow form calls the plain one, and so can stay. */
	for (size_t i = 0; i < count; i++)
		found[i] = strstr(names[i], "nothrow") ? NULL : symbol_file_find(file, names[i]);
	/* A slot that is bound lazily would not yet show where it leads. */
	dynamic_rebind(file->map, own_free);
	for (size_t i = 0; i < count; i++)
		if (found[i] && !is_librarys(file, names[i]) &&
		    !only_forwards(found[i], found, count))
			return false;
	for (size_t i = 0; i < count; i++)
		native_functions_add((struct native_function){ (uintptr_t)found[i],
		                                               dynamic_find_own(names[i]), false });
	for (size_t i = 0; i < COUNT_OF(support); i++)
		support[i] = symbol_file_find(file, support_names[i]);
	return true;
}

bool static_operators_take_over(const char *const names[], size_t count)
{
	const struct link_map *program = dynamic_first_module();

	if (!translator_is_on || linking.own_malloc || program == dynamic_own_module() ||
	    !private_operators_are_likely(program))
		return false;
	struct symbol_file file = symbol_file_open(program);
	bool taken = take_over(&file, names, count);

	symbol_file_close(&file);
	return taken;
}
