#include "guest/core/print.h"

#include "guest/core/process.h"
#include "guest/core/source_lines.h"
#include "shared/base/describe.h"
#include "shared/system/slow_lock.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	LINE_BYTES = 1024,
	PRINTED_FRAMES = 8
};

/* One write, so that threads do not tear each other's lines. */
static void write_line(char line[LINE_BYTES])
{
	size_t length = strlen(line);

	for (size_t i = 0; i < length; i++)
		if ((unsigned char)line[i] < ' ' || line[i] == '\x7F')
			line[i] = '?';
	line[length] = '\n';
	kernel_call(SYS_write, STDERR_FILENO, line, length + 1);
}

static const char *program_name(void)
{
	return process.arguments[0] ? process.arguments[0] : "";
}

void print_line(const char *format, ...)
{
	char line[LINE_BYTES];
	int used = snprintf(line, sizeof line, "heaptrace: %.200s[%ld]: ", basename(program_name()),
	                    kernel_call(SYS_getpid));
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
	va_end(arguments);
	write_line(line);
}

static void describe_code(char *text, size_t size, struct unwind_frame frame,
                          struct unwind_module module)
{
	const char *path = frame.module ? "unloaded code" : "generated code";
	Dl_info found = { 0 };

	if (module.map) {
		path = *module.map->l_name ? module.map->l_name : program_name();
		dladdr((const void *)(module.bias + frame.address), &found);
	}
	if (found.dli_sname)
		snprintf(text, size, "%.500s (%s+%#" PRIxPTR ")", found.dli_sname, path,
		         frame.address);
	else
		snprintf(text, size, "%s+%#" PRIxPTR, path, frame.address);
}

static void print_frame(const char *label, uint32_t stack)
{
	char line[LINE_BYTES];
	size_t used = (size_t)snprintf(line, sizeof line, "  %12s ", label);
	struct unwind_module module = { 0 };

	slow_lock();
	const struct source_line *source = source_lines_top_of(stack);
	struct unwind_frame frame = *unwind_frame_at(unwind_stack_at(stack)->frame);

	if (!source && frame.module)
		module = *unwind_module_at(frame.module);
	slow_unlock();
	if (source)
		snprintf(line + used, sizeof line - used, "%s:%" PRIu32, source->file,
		         source->line);
	else
		describe_code(line + used, sizeof line - used, frame, module);
	write_line(line);
}

void print_stack(const char *label, uint32_t stack)
{
	slow_lock();
	const struct source_line *source = source_lines_top_of(stack);

	slow_unlock();
	if (source && !*source->file)
		stack = unwind_stack_at(stack)->caller;
	for (int depth = 0; stack && depth < PRINTED_FRAMES; depth++) {
		print_frame(depth ? "" : label, stack);
		stack = unwind_stack_at(stack)->caller;
	}
}

void print_error(const struct heap_error *error)
{
	char text[ERROR_TEXT_SIZE];

	describe_error(error, text);
	if (error->request)
		print_line("%s: %s (request %" PRIu64 " at %#" PRIx64 ")",
		           error_kind_name(error->kind), text, error->request, error->address);
	else
		print_line("%s: %s", error_kind_name(error->kind), text);
	print_stack("allocated at", error->stack);
	print_stack("freed at", error->free_stack);
	print_stack(error->moment == MOMENT_ACCESS ? "done at" : "noticed at",
	            error->detected_stack);
}

void print_block(const char *kind, const struct heap_block *block)
{
	print_line("%s: %" PRIu64 " byte%s from %s (request %" PRIu64 " at %#" PRIxPTR ")", kind,
	           block->size, block->size == 1 ? "" : "s", call_name(block->call), block->request,
	           block->address);
	print_stack("allocated at", block->stack);
}
