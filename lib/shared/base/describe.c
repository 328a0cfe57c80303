#include "shared/base/describe.h"

#include "shared/base/compiler.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(2) static void append(char *text, const char *format, ...)
{
	size_t used = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, ERROR_TEXT_SIZE - used, format, arguments);
	va_end(arguments);
}

static void append_block(char *text, const struct heap_error *error, const char *state)
{
	char digits[24];
	int count = snprintf(digits, sizeof digits, "%" PRIu64, error->size);
	/* Spoken aloud, 8..., 11 and 18 (also in thousands) begin with a vowel. */
	int vowel = digits[0] == '8' ||
	            (count % 3 == 2 && digits[0] == '1' && (digits[1] == '1' || digits[1] == '8'));

	append(text, "%s %s%s-byte block", vowel && !*state ? "an" : "a", state, digits);
}

static void describe_access(char *text, const struct heap_error *error, const char *where,
                            const char *state)
{
	int is_read = error->is_read || error->kind == ERROR_READ_AFTER_FREE;

	if (error->length > 1)
		append(text, "bytes %" PRId64 "..%" PRId64, error->offset,
		       (int64_t)((uint64_t)error->offset + error->length - 1));
	else
		append(text, "byte %" PRId64, error->offset);
	append(text, " %s %s ", is_read ? "read" : "written", where);
	append_block(text, error, state);
}

static void describe_invalid_free(char *text, const struct heap_error *error)
{
	static const char *const regions[REGION_COUNT] = {
		[REGION_UNKNOWN] = "which was never allocated",
		[REGION_HEAP] = "where no block begins",
		[REGION_STACK] = "which is on the stack",
		[REGION_STATIC] = "which is static data",
	};
	uint64_t distance = error->offset < 0 ? -(uint64_t)error->offset : (uint64_t)error->offset;
	const char *where = distance < error->size ? "inside" : "from the start of";

	append(text, "%s of ", call_name(error->released_by));
	if (!error->request) {
		append(text, "%#" PRIx64 ", %s", error->address, regions[error->region]);
		return;
	}
	append(text, "a pointer %" PRIu64 " byte%s %s ", distance, distance == 1 ? "" : "s",
	       error->offset < 0 ? "before" : where);
	append_block(text, error, error->free_stack ? "freed " : "");
}

static void describe_mismatch(char *text, const struct heap_error *error)
{
	append_block(text, error, "");
	append(text, " from %s was released with %s", call_name(error->allocated_by),
	       call_name(error->released_by));
	if (!error_is_wrong_deletion(error))
		return;
	if (error->length)
		append(text, " of a type of size %" PRIu64, error->length);
	else
		append(text, " of a type with another alignment");
}

static void describe_bad_address(char *text, uint64_t address)
{
	uint8_t fill = pointer_fill(address);
	const char *origin = "never initialised";

	if (!fill) {
		append(text, " at address %#" PRIx64, address);
		return;
	}
	if (fill == FREED_BYTE)
		origin = "read from freed memory";
	if (fill == GUARD_BYTE)
		origin = "read from outside a block";
	append(text, " through a pointer that was %s (%#" PRIx64 ")", origin, address);
}

static void describe_crash(char *text, const struct heap_error *error)
{
	/* strsignal may allocate and translate, and sigabbrev_np needs glibc 2.32. */
	static const char *const names[] = {
		[SIGILL] = "SIGILL (Illegal instruction)",
		[SIGTRAP] = "SIGTRAP (Trace/breakpoint trap)",
		[SIGABRT] = "SIGABRT (Aborted)",
		[SIGBUS] = "SIGBUS (Bus error)",
		[SIGFPE] = "SIGFPE (Floating point exception)",
		[SIGSEGV] = "SIGSEGV (Segmentation fault)",
		[SIGSYS] = "SIGSYS (Bad system call)",
	};

	if ((size_t)error->signal < COUNT_OF(names) && names[error->signal])
		append(text, "%s", names[error->signal]);
	else
		append(text, "signal %d", error->signal);
	if (error->address && (error->signal == SIGSEGV || error->signal == SIGBUS))
		describe_bad_address(text, error->address);
}

void describe_error(const struct heap_error *error, char text[ERROR_TEXT_SIZE])
{
	text[0] = '\0';
	switch (error->kind) {
	case ERROR_OVERFLOW:
		describe_access(text, error, "past the end of", "");
		break;
	case ERROR_UNDERFLOW:
		describe_access(text, error, "before the start of", "");
		break;
	case ERROR_WRITE_AFTER_FREE:
	case ERROR_READ_AFTER_FREE:
		describe_access(text, error, "in", "freed ");
		break;
	case ERROR_DOUBLE_FREE:
		append(text, "%s of ", call_name(error->released_by));
		append_block(text, error, "");
		append(text, " that was already freed");
		break;
	case ERROR_MISMATCHED_FREE:
		describe_mismatch(text, error);
		break;
	case ERROR_INVALID_FREE:
		describe_invalid_free(text, error);
		break;
	default:
		describe_crash(text, error);
	}
}
