/* Check and cmocka format a test's name as it begins. Only the name is taken from their output. */
#undef _FORTIFY_SOURCE

#include "guest/hooks/frameworks/framework.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
	CHECK_NAME_ROOM = 100,
	CHECK_REWIND_REACH =
		128 /* bytes into receive_test_result(); a test's own rewind is elsewhere */
};

static void *check_symbols[MAX_FRAMEWORK_SYMBOLS];

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
                    va_list arguments);
int __vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Check makes "case:test" for its loggers, whether or not any of them prints it. */
static int check_format(char *text, size_t size, int flag, size_t room, const char *format,
                        va_list arguments)
{
	int length = __vsnprintf_chk(text, size, flag, room, format, arguments);

	if ((size == CHECK_NAME_ROOM || size == CHECK_NAME_ROOM - 1) &&
	    strcmp(format, "%s:%s") == 0)
		suite_log_test(FRAMEWORK_CHECK, text);
	return length;
}

static int check_snprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
                              ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = check_format(text, size, flag, room, format, arguments);

	va_end(arguments);
	return length;
}

static int check_snprintf(char *text, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = check_format(text, size, 0, size, format, arguments);

	va_end(arguments);
	return length;
}

/* It rewinds the file of a test's messages to read the result. */
static void check_rewind(FILE *stream)
{
	if ((uintptr_t)__builtin_return_address(0) - (uintptr_t)check_symbols[1] <
	    CHECK_REWIND_REACH)
		suite_log_test(FRAMEWORK_CHECK, NULL);
	rewind(stream);
}

const struct framework check_framework = {
	.imports = { "killpg", "rewind" },
	.symbols = { "tcase_fn_start", "receive_test_result" },
	.required = 1,
	.addresses = check_symbols,
	.rebindings = (const struct rebinding[]){ { "__snprintf_chk", check_snprintf_chk },
	                                          { "snprintf", check_snprintf },
	                                          { "rewind", check_rewind },
	                                          { 0 } },
};

static void cmocka_notice(const char *format, va_list arguments)
{
	va_list copy;

	va_copy(copy, arguments);
	if (strcmp(format, "[ RUN      ] %s\n") == 0)
		suite_log_test(FRAMEWORK_CMOCKA, va_arg(copy, const char *));
	else if (strncmp(format, "[  ", strlen("[  ")) == 0) /* OK, FAILED, SKIPPED or ERROR */
		suite_log_test(FRAMEWORK_CMOCKA, NULL);
	va_end(copy);
}

static int cmocka_vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
                                va_list arguments)
{
	cmocka_notice(format, arguments);
	return __vsnprintf_chk(text, size, flag, room, format, arguments);
}

static int cmocka_vsnprintf(char *text, size_t size, const char *format, va_list arguments)
{
	return cmocka_vsnprintf_chk(text, size, 0, size, format, arguments);
}

static int cmocka_vfprintf_chk(FILE *stream, int flag, const char *format, va_list arguments)
{
	cmocka_notice(format, arguments);
	return __vfprintf_chk(stream, flag, format, arguments);
}

static int cmocka_vfprintf(FILE *stream, const char *format, va_list arguments)
{
	return cmocka_vfprintf_chk(stream, 0, format, arguments);
}

const struct framework cmocka_framework = {
	.imports = { "strsignal", "__sigsetjmp" },
	.symbols = { "_cmocka_run_group_tests" },
	.required = 1,
	.rebindings = (const struct rebinding[]){ { "__vsnprintf_chk", cmocka_vsnprintf_chk },
	                                          { "vsnprintf", cmocka_vsnprintf },
	                                          { "__vfprintf_chk", cmocka_vfprintf_chk },
	                                          { "vfprintf", cmocka_vfprintf },
	                                          { 0 } },
};
