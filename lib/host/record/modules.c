#include "host/record/modules.h"

#include "host/util/hash.h"
#include "host/util/text.h"
#include "host/util/text_map.h"
#include "shared/base/invariant.h"
#include "shared/base/system_path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <libiberty/hashtab.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* Files of modules that no process uses stay open, for the next, up to this many in all. */
	MAX_OPEN_FILES = 64,
	RESOLVED_DEPTH = 32
};

/* What the kernel appends to the name of a mapped file. */
#define DELETED_MARK " (deleted)"

/* What one of the trace's frames stands for. */
struct code_address {
	struct module *module;
	uint64_t address;
	/* For a frame that is no code, but only a __FILE__ and a __LINE__. */
	char *file;
	uint32_t line;
};

struct module_table {
	struct trace_writer *writer;
	struct symbolizer *symbolizer;
	char *runtime_path;
	bool libc_lines;
	htab_t modules;
	struct text_map names;           /* by build ID and path as announced: places in `named` */
	ARRAY(struct module *) named;    /* the first is unused */
	ARRAY(struct module *) pathless; /* those with has_no_path */
	unsigned open_files;
	pthread_mutex_t adding_frame;
	ARRAY(struct code_address) frames;
};

static hashval_t hash_module(const void *module)
{
	return htab_hash_string(((const struct module *)module)->path);
}

/* Without a build ID, only its time tells a rebuilt file from the old. */
static int same_module(const void *left, const void *right)
{
	const struct module *one = left;
	const struct module *other = right;

	return strcmp(one->path, other->path) == 0 && strcmp(one->build_id, other->build_id) == 0 &&
	       (*one->build_id || memcmp(&one->built, &other->built, sizeof one->built) == 0);
}

static void free_module(void *entry)
{
	struct module *module = entry;

	if (module->file)
		symbol_file_close(module->file);
	free(module->path);
	free(module->build_id);
	free(module);
}

struct module_table *module_table_open(struct trace_writer *writer, const char *runtime_path,
                                       bool libc_lines)
{
	struct module_table *table = xcalloc(1, sizeof *table);

	table->writer = writer;
	table->symbolizer = symbolizer_start(writer);
	table->runtime_path = lrealpath(runtime_path);
	table->libc_lines = libc_lines;
	pthread_mutex_init(&table->adding_frame, NULL);
	table->modules =
		htab_create_alloc(64, hash_module, same_module, free_module, xcalloc, free);
	array_push(&table->frames, (struct code_address){ 0 });
	array_push(&table->named, NULL);
	return table;
}

void module_table_close(struct module_table *table)
{
	symbolizer_stop(table->symbolizer);
	htab_delete(table->modules);
	for (size_t i = 0; i < table->frames.count; i++)
		free(table->frames.items[i].file);
	array_free(&table->frames);
	array_free(&table->pathless);
	array_free(&table->named);
	text_map_free(&table->names);
	free(table->runtime_path);
	free(table);
}

void modules_start_symbolizing(struct module_table *table)
{
	symbolizer_wake(table->symbolizer);
}

void modules_finish_symbolizing(struct module_table *table)
{
	symbolizer_wait(table->symbolizer);
}

void modules_run_later(struct module_table *table, void (*task)(void *context), void *context)
{
	symbolizer_add_task(table->symbolizer, task, context);
}

bool modules_have_tasks(const struct module_table *table)
{
	return symbolizer_has_tasks(table->symbolizer);
}

struct code_place module_place(const struct module *module, uint64_t address)
{
	if (!module)
		return (struct code_place){ .address = address };
	return (struct code_place){ .file = module->file,
		                    .module = module->path,
		                    .address = address,
		                    .is_libc = module->is_libc,
		                    .is_heaptrace = module->is_runtime };
}

struct code_place modules_frame_place(const struct module_table *table, uint32_t frame)
{
	const struct code_address *code = &table->frames.items[frame];
	struct code_place place = module_place(code->module, code->address);

	place.is_source_line = code->file;
	return place;
}

static void open_file(struct module_table *table, struct module *module, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return;
	/* glibc's line tables take longer to unpack than a whole small run. */
	module->file = symbol_file_open(fd, module->path, !module->is_libc || table->libc_lines);
	if (!module->file)
		return;
	const char *build_id = symbol_file_build_id(module->file);

	if (*module->build_id && strcmp(build_id ? build_id : "", module->build_id) != 0) {
		symbol_file_close(module->file);
		module->file = NULL;
	}
	table->open_files += module->file != NULL;
}

/* Takes over `build_id`. */
static struct module *identify(const char *path, char *build_id)
{
	struct module *module = xcalloc(1, sizeof *module);
	size_t length = strlen(path);
	size_t mark = sizeof DELETED_MARK - 1;
	char *name = xstrndup(path, length > mark && strcmp(path + length - mark, DELETED_MARK) == 0
	                                    ? length - mark
	                                    : length);
	struct stat info;

	module->path = lrealpath(name);
	module->build_id = build_id;
	if (stat(module->path, &info) == 0)
		module->built = info.st_mtim;
	free(name);
	return module;
}

static struct module *use_module(struct module_table *table, const char *path, char *build_id)
{
	struct module *module = identify(path, build_id);
	struct module **slot = (struct module **)htab_find_slot(table->modules, module, INSERT);

	if (*slot) {
		free_module(module);
		module = *slot;
	} else {
		const char *name = lbasename(module->path);
		struct trace_module entry = { .path = module->path,
			                      .build_id =
			                              *module->build_id ? module->build_id : NULL };

		*slot = module;
		module->is_runtime = strcmp(module->path, table->runtime_path) == 0 ||
		                     starts_with(name, "libheaptrace.so");
		module->is_libc = path_is_libc(name) || path_is_loader(name);
		if (!module->is_runtime && strchr(path, '/'))
			module->id = trace_add_module(table->writer, &entry);
	}
	if (module->id && !module->file)
		open_file(table, module, module->path);
	module->users++;
	return module;
}

/* Such as /proc/self/fd/3, by which a memfd is loaded. It means another file to us. */
static bool names_descriptor(const char *path)
{
	return fnmatch("/proc/*/fd/*", path, 0) == 0 || starts_with(path, "/dev/fd/");
}

/* Every process names the same libraries, and resolving a path takes a system call for each part.
 */
static struct module *use_named_module(struct module_table *table, const char *path, char *build_id)
{
	char *name = concat(build_id, " ", path, NULL);
	uint32_t *place = text_map_slot(&table->names, name);
	struct module *known = table->named.items[*place];

	free(name);
	if (known && *build_id && (known->file || !known->id)) {
		free(build_id);
		known->users++;
		return known;
	}
	if (!known) {
		*place = (uint32_t)table->named.count;
		array_push(&table->named, NULL);
	}
	return table->named.items[*place] = use_module(table, path, build_id);
}

struct module *modules_acquire(struct module_table *table, const char *path,
                               const struct module_message *message)
{
	size_t id_size = MIN(message->build_id_size, sizeof message->build_id);
	char *build_id = xcalloc(2 * id_size + 1, 1);

	for (size_t i = 0; i < id_size; i++)
		sprintf(build_id + 2 * i, "%02x", message->build_id[i]);
	for (size_t i = 0; names_descriptor(path) && i < table->pathless.count; i++)
		if (strcmp(table->pathless.items[i]->build_id, build_id) == 0)
			path = table->pathless.items[i]->path;
	return use_named_module(table, path, build_id);
}

/* Enters the file at `path` as the module `name`. */
static void open_early(struct module_table *table, const char *path, const char *name)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct symbol_file *file = fd < 0 ? NULL : symbol_file_open(fd, path, false);

	if (!file)
		return;
	if (symbol_file_build_id(file)) {
		struct module *module =
			use_module(table, name, xstrdup(symbol_file_build_id(file)));

		if (name != path && !module->has_no_path) {
			if (!module->file)
				open_file(table, module, path);
			module->has_no_path = true;
			array_push(&table->pathless, module);
		}
		modules_release(table, module);
	}
	symbol_file_close(file);
}

void modules_open_early(struct module_table *table, const char *path, uint32_t pid)
{
	if (!names_descriptor(path)) {
		open_early(table, path, path);
		return;
	}
	char *link = xasprintf("/proc/%u/fd/%s", pid, lbasename(path));
	char name[PATH_MAX] = "";

	if (readlink(link, name, sizeof name - 1) > 0)
		open_early(table, link, name);
	free(link);
}

void modules_release(struct module_table *table, struct module *module)
{
	invariant(module->users);
	if (--module->users || !module->file || module->has_no_path ||
	    table->open_files <= MAX_OPEN_FILES)
		return;
	symbolizer_close_file(table->symbolizer, module->file);
	module->file = NULL;
	table->open_files--;
}

uint32_t modules_add_frame(struct module_table *table, struct module *module, uint64_t address)
{
	bool is_new;

	if (module && module->is_runtime)
		return 0;
	pthread_mutex_lock(&table->adding_frame);
	uint32_t id = trace_add_frame(table->writer, module ? module->id : 0, address, &is_new);

	if (is_new)
		array_push(&table->frames,
		           (struct code_address){ .module = module, .address = address });
	if (is_new && module && module->file)
		symbolizer_add_frame(table->symbolizer, module->file, module->built, address, id);
	pthread_mutex_unlock(&table->adding_frame);
	return id;
}

uint32_t modules_add_source_line(struct module_table *table, const struct module *program,
                                 const char *file, uint32_t line)
{
	/* Above every address of generated code, which has no module either. */
	uint64_t key = (uint64_t)1 << 63 | (uint64_t)line << 32 | (uint32_t)hash_text(0, file);
	bool is_new = false;
	uint32_t id = *file ? trace_add_frame(table->writer, 0, key, &is_new) : 0;

	if (is_new) {
		array_push(&table->frames,
		           (struct code_address){ .file = xstrdup(file), .line = line });
		symbolizer_add_source_line(table->symbolizer, file, line, program->built, id);
	}
	return id;
}

uint32_t modules_add_stack(struct module_table *table, uint32_t frame, uint32_t caller)
{
	return frame ? trace_add_stack(table->writer, frame, caller) : caller;
}

static size_t locate(const struct code_address *frame, struct symbol_location *found, size_t room)
{
	return frame->module && frame->module->file
	               ? symbol_file_locate(frame->module->file, frame->address, found, room)
	               : 0;
}

/* Puts a frame on top of `caller` for each function at the address, inlined or not. */
static const struct stack *push_frames(struct stack_pool *pool, const struct code_address *code,
                                       const struct stack *caller)
{
	struct symbol_location found[RESOLVED_DEPTH];
	size_t count = locate(code, found, RESOLVED_DEPTH);
	struct frame frame = { .module = code->module ? code->module->path : NULL,
		               .address = code->address,
		               .file = code->file,
		               .line = code->line };

	if (!count)
		return pool_stack(pool, pool_frame(pool, &frame), caller);
	while (count--) {
		frame.function = found[count].function;
		frame.file = found[count].file_name;
		frame.path = found[count].file_path;
		frame.line = found[count].line;
		caller = pool_stack(pool, pool_frame(pool, &frame), caller);
	}
	return caller;
}

const struct stack *modules_resolve(struct module_table *table, uint32_t stack,
                                    struct stack_pool *pool)
{
	uint32_t frames[RESOLVED_DEPTH];
	const struct stack *resolved = NULL;
	size_t depth = 0;

	symbolizer_wait(table->symbolizer);
	for (; stack && depth < RESOLVED_DEPTH;
	     stack = trace_added_stack(table->writer, stack).caller)
		frames[depth++] = trace_added_stack(table->writer, stack).frame;
	while (depth--)
		resolved = push_frames(pool, &table->frames.items[frames[depth]], resolved);
	return resolved;
}

bool modules_stack_begins_in(struct module_table *table, uint32_t stack, const char *prefix)
{
	struct symbol_location found = { 0 };

	symbolizer_wait(table->symbolizer);
	locate(&table->frames.items[trace_added_stack(table->writer, stack).frame], &found, 1);
	return found.function && starts_with(found.function, prefix);
}

const struct module *modules_innermost(const struct module_table *table, uint32_t stack)
{
	return table->frames.items[trace_added_stack(table->writer, stack).frame].module;
}
