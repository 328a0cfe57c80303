#include "guest/hooks/frameworks/frameworks.h"

#include "guest/core/announce.h"
#include "guest/hooks/frameworks/framework.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/symbol_file.h"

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

static void find(const struct framework *framework, const struct link_map *program)
{
	const struct link_map *library = dynamic_definer(program, framework->symbols[0]);

	if (library) {
		attach(framework, &(struct symbol_file){ .map = library });
	} else if (dynamic_imports(program, framework->imports[0]) &&
	           dynamic_imports(program, framework->imports[1])) {
		struct symbol_file file = symbol_file_open(program);

		attach(framework, &file);
		symbol_file_close(&file);
	}
}

void frameworks_start(void)
{
	if (!recording.session || !announce_may_be_gated())
		return;
	const struct link_map *program = dynamic_first_module();

	for (size_t i = 0; i < COUNT_OF(frameworks); i++)
		find(frameworks[i], program);
}
