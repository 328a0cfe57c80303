#include "guest/hooks/frameworks/frameworks.h"

#include "guest/hooks/frameworks/framework.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/symbol_file.h"
#include "shared/base/compiler.h"

#include <string.h>

static const struct framework *const frameworks[] = { &googletest_framework, &catch2_framework,
	                                              &doctest_framework, &check_framework,
	                                              &cmocka_framework };
static const struct framework *binding;

static void *replacement_of(const char *name)
{
	const struct rebinding *row = binding->rebindings;

	while (row->name && strcmp(row->name, name) != 0)
		row++;
	return row->replacement;
}

/* Looks in the file's full symbol table if that was read, and else among the module's exports. */
static void attach(const struct framework *framework, const struct symbol_file *file)
{
	for (size_t i = 0; i < MAX_FRAMEWORK_SYMBOLS && framework->symbols[i]; i++) {
		const char *name = framework->symbols[i];
		void *address =
			file->count ? symbol_file_find(file, name) : dynamic_find(file->map, name);

		if (!address && i < framework->required)
			return;
		if (framework->addresses)
			framework->addresses[i] = address;
	}
	binding = framework;
	dynamic_rebind(file->map, replacement_of);
}

void frameworks_start(const struct symbol_file *executable)
{
	const struct link_map *program = executable->map;

	for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
		const struct framework *framework = frameworks[i];
		const struct link_map *library = dynamic_definer(program, framework->symbols[0]);

		if (library)
			attach(framework, &(struct symbol_file){ .map = library });
		else if (dynamic_imports(program, framework->imports[0]) &&
		         dynamic_imports(program, framework->imports[1]))
			attach(framework, executable);
	}
}
