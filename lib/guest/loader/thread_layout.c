#include "guest/loader/thread_layout.h"

#include "guest/loader/dynamic.h"
#include "guest/loader/linking.h"
#include "guest/loader/symbol_file.h"
#include "shared/system/glibc.h"

static uintptr_t first_descriptor;
static struct glibc_thread_layout known_at_start;

static const void *find_in_libc(const char *name, void *unused)
{
	const void *datum = dynamic_find(glibc_object().map, name);

	(void)unused;
	return !datum && archive_find ? archive_find(name) : datum;
}

static const void *find_in_file(const char *name, void *file)
{
	return symbol_file_find(file, name);
}

/* Before glibc 2.34 the symbols are libpthread's, which does not export them. */
static struct glibc_thread_layout read_from_libpthread(void)
{
	const struct link_map *library =
		glibc_is_at_least("2.34") || glibc_is_unloading()
			? NULL
			: dynamic_definer(dynamic_first_module(), GLIBC_LIBPTHREAD_SYMBOL);

	if (!library)
		return (struct glibc_thread_layout){ 0 };
	struct symbol_file file = symbol_file_open(library);
	struct glibc_thread_layout layout =
		glibc_thread_layout(find_in_file, &file, first_descriptor);

	symbol_file_close(&file);
	return layout;
}

/* Later the program may have given up its right to open files. */
void thread_layout_start(void)
{
	first_descriptor = pthread_self();
	known_at_start = read_from_libpthread();
}

struct glibc_thread_layout thread_layout(void)
{
	struct glibc_thread_layout layout =
		known_at_start.size ? known_at_start
				    : glibc_thread_layout(find_in_libc, NULL, first_descriptor);

	return layout.size ? layout : read_from_libpthread();
}
