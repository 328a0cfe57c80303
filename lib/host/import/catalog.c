#include "host/import/catalog.h"

#include "shared/base/system_path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <sys/stat.h>
#include <unistd.h>

/* Frames without an address get one that no code has. */
#define FIRST_BARE_ADDRESS ((uint64_t)1 << 63)

void import_catalog_init(struct import_catalog *catalog, struct trace_writer *writer,
                         time_t log_date)
{
	*catalog = (struct import_catalog){ .writer = writer, .log_date = log_date };
}

void import_catalog_free(struct import_catalog *catalog)
{
	for (size_t i = 0; i < catalog->modules.count; i++) {
		free(catalog->modules.items[i].path);
		if (catalog->modules.items[i].symbols)
			symbol_file_close(catalog->modules.items[i].symbols);
	}
	array_free(&catalog->modules);
	text_map_free(&catalog->ids);
}

/* Frees the key. It starts with a newline, so that it differs from every key of a parser's. */
static uint32_t *id_for_key(struct import_catalog *catalog, char *key)
{
	uint32_t *number = text_map_slot(&catalog->ids, key);

	free(key);
	return number;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

uint32_t import_module(struct import_catalog *catalog, const char *path, const char *build_id)
{
	uint32_t *id = id_for_key(catalog, concat("\nm", or_empty(build_id), "\n", path, NULL));

	if (!*id) {
		*id = trace_add_module(
			catalog->writer,
			&(struct trace_module){ .path = path, .build_id = build_id });
		array_push(&catalog->modules, (struct import_module){ .path = xstrdup(path) });
	}
	return *id;
}

uint32_t import_source(struct import_catalog *catalog, const struct trace_source *source)
{
	uint32_t *id = id_for_key(catalog, xasprintf("\ns%" PRIu32 "\n%s\n%s", source->crc32,
	                                             source->name, or_empty(source->path)));

	if (!*id)
		*id = trace_add_source(catalog->writer, source);
	return *id;
}

uint32_t import_bare_frame(struct import_catalog *catalog, uint32_t module,
                           const struct trace_location *location)
{
	uint32_t *id = id_for_key(catalog, xasprintf("\nf%" PRIu32 " %" PRIu32 " %" PRIu32 " %s",
	                                             module, location->source, location->line,
	                                             or_empty(location->function)));

	if (!*id) {
		*id = trace_add_frame(catalog->writer, module,
		                      FIRST_BARE_ADDRESS + catalog->ids.count, NULL);
		trace_add_locations(catalog->writer, *id, location, 1);
	}
	return *id;
}

/* A binary that is newer than the log is not the one that ran. */
static struct symbol_file *symbols_of(struct import_catalog *catalog, uint32_t id)
{
	struct import_module *module = &catalog->modules.items[id - 1];
	struct stat info;

	if (!module->was_opened && catalog->log_date && stat(module->path, &info) == 0 &&
	    S_ISREG(info.st_mode) && info.st_mtime <= catalog->log_date) {
		int fd = open(module->path, O_RDONLY | O_CLOEXEC);

		if (fd >= 0)
			module->symbols =
				symbol_file_open(fd, module->path, !path_is_system(module->path));
	}
	module->was_opened = true;
	return module->symbols;
}

static size_t locate(struct import_catalog *catalog, uint32_t module, uint64_t address,
                     struct trace_location *locations)
{
	struct symbol_file *file = module ? symbols_of(catalog, module) : NULL;
	struct symbol_location found[TRACE_MAX_INLINE_DEPTH];
	size_t count = file ? symbol_file_locate(file, address, found, COUNT_OF(found)) : 0;

	for (size_t i = 0; i < count; i++) {
		struct trace_source source = { found[i].file_name, found[i].file_path, 0, 0 };

		locations[i] =
			(struct trace_location){ found[i].function, found[i].symbol,
			                         source.name ? import_source(catalog, &source) : 0,
			                         .line = found[i].line };
	}
	return count;
}

static bool has_symbol(const struct trace_location *location, const char *symbol)
{
	return strcmp(or_empty(location->symbol ? location->symbol : location->function), symbol) ==
	       0;
}

uint32_t import_return_address(struct import_catalog *catalog, uint32_t module, uint64_t address,
                               const char *symbol)
{
	struct trace_location locations[TRACE_MAX_INLINE_DEPTH];
	uint64_t call = address - (address != 0);
	char *demangled = NULL;
	bool is_new;
	uint32_t frame = trace_add_frame(catalog->writer, module, call, &is_new);

	if (!is_new)
		return frame;
	size_t count = locate(catalog, module, call, locations);

	if (symbol && !(count && has_symbol(&locations[count - 1], symbol))) {
		demangled = cplus_demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
		locations[0] = (struct trace_location){ .function = demangled ? demangled : symbol,
			                                .symbol = demangled ? symbol : NULL };
		count = 1;
	}
	if (count)
		trace_add_locations(catalog->writer, frame, locations, count);
	free(demangled);
	return frame;
}
