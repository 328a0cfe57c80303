/* The modules, frames and stacks of a whole run, each entered in the trace once. */
#pragma once

#include "host/holders/code_place.h"
#include "host/record/symbolizer.h"
#include "host/stacks/stack.h"
#include "shared/session/entry.h"

struct module_table;

struct module {
	char *path, *build_id;
	uint32_t id; /* in the trace; 0 for the runtime and the kernel's page */
	bool is_allocator;
	bool is_runtime; /* its frames are left out */
	bool is_libc;
	bool has_no_path; /* it was loaded through a descriptor, and cannot be opened again */
	unsigned users;
	struct symbol_file *file; /* NULL if it is closed, missing, or no longer the same */
	struct timespec built;
};

struct module_table *module_table_open(struct trace_writer *writer, const char *runtime_path,
                                       bool libc_lines);
/* Waits for all names. */
void module_table_close(struct module_table *table);
/* Starts on the names of the frames added since the last call. */
void modules_start_symbolizing(struct module_table *table);
/* Returns once the writer has the names of all frames so far. */
void modules_finish_symbolizing(struct module_table *table);

/* As symbolizer_add_task() and symbolizer_has_tasks(). */
void modules_run_later(struct module_table *table, void (*task)(void *context), void *context);
bool modules_have_tasks(const struct module_table *table);
/* For such a task, which is added before the module is released. `module` may be NULL. */
struct code_place module_place(const struct module *module, uint64_t address);
struct code_place modules_frame_place(const struct module_table *table, uint32_t frame);

/* Opens the file at once, while it is still there. Each use ends with a release. */
struct module *modules_acquire(struct module_table *table, const char *path,
                               const struct module_message *message);
/* Opens the file now, in case it is gone by the time the process `pid` (or 0) uses it. */
void modules_open_early(struct module_table *table, const char *path, uint32_t pid);
void modules_release(struct module_table *table, struct module *module);

/*
 * `module` is NULL for generated code. 0 for a frame that is left out.
 * Several threads may call these two at once, while none calls any other.
 */
uint32_t modules_add_frame(struct module_table *table, struct module *module, uint64_t address);
uint32_t modules_add_stack(struct module_table *table, uint32_t frame, uint32_t caller);
/* A frame that is only a __FILE__ and a __LINE__ of that program. 0 if the file is "". */
uint32_t modules_add_source_line(struct module_table *table, const struct module *program,
                                 const char *file, uint32_t line);

/* The innermost frames of one of the trace's stacks, with their names, in `pool`. */
const struct stack *modules_resolve(struct module_table *table, uint32_t stack,
                                    struct stack_pool *pool);
/* Whether the stack's innermost function has a name that begins so. */
bool modules_stack_begins_in(struct module_table *table, uint32_t stack, const char *prefix);
/* That of the stack's innermost frame, or NULL. */
const struct module *modules_innermost(const struct module_table *table, uint32_t stack);
