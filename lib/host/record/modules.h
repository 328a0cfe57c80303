/* The modules, frames and stacks of a whole run, each entered in the trace once. */
#pragma once

#include "host/record/symbolizer.h"
#include "shared/session/entry.h"

struct code;

struct module {
	char *path, *build_id;
	uint32_t id; /* in the trace; 0 for the runtime and the kernel's page */
	bool is_allocator;
	bool is_runtime; /* its frames are left out */
	bool is_libc;
	unsigned users;
	struct symbol_file *file; /* NULL if it is closed, missing, or no longer the same */
	int fd;                   /* the file's */
	struct timespec built;
	char *function_sought;
	uint64_t function_found;
};

struct code *code_open(struct trace_writer *writer, const char *runtime_path, bool libc_lines);
/* Waits for all names. */
void code_close(struct code *code);
/* Starts on the names of the frames added since the last call. */
void code_start_naming(struct code *code);
/* Returns once the writer has the names of all frames so far. */
void code_finish_naming(struct code *code);

/* Opens the file at once, while it is still there. Each use ends with a release. */
struct module *code_use_module(struct code *code, const char *path,
                               const struct module_message *message);
/* Opens the file now, in case it is gone by the time a process uses it. */
void code_expect_module(struct code *code, const char *path);
void code_release_module(struct code *code, struct module *module);
/* As symbol_find_function(). */
uint64_t code_find_function(struct module *module, const char *name);

/* `module` is NULL for generated code. 0 for a frame that is left out. */
uint32_t code_frame(struct code *code, struct module *module, uint64_t address);
/* A frame that is only a __FILE__ and a __LINE__ of that program. 0 if the file is "". */
uint32_t code_place(struct code *code, const struct module *program, const char *file,
                    uint32_t line);
uint32_t code_stack(struct code *code, uint32_t frame, uint32_t caller);

/* "load_row (table.c:88)": the innermost place in the user's own code. The caller frees it. */
char *code_describe(struct code *code, uint32_t stack);
/* Whether the stack's innermost function has a name that begins so. */
bool code_begins_in(struct code *code, uint32_t stack, const char *prefix);
/* That of the stack's innermost frame, or NULL. */
const struct module *code_calling_module(const struct code *code, uint32_t stack);
