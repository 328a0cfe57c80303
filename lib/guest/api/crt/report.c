/* Where the CRT's reports go. */
#include "guest/api/crt/crt.h"

#include "guest/api/crt/utf8.h"
#include "guest/core/breakpoint.h"
#include "guest/core/print.h"
#include "shared/system/kernel.h"
#include "shared/system/slow_lock.h"

#include <locale.h>
#include <stdarg.h>
#include <unistd.h>

enum {
	MESSAGE_BYTES = 4096,
	MAX_CHAINED_HOOKS = 64,
	/* No FILE lies this low. */
	MAX_DESCRIPTOR = 0xFFFF,
	KNOWN_MODES = _CRTDBG_MODE_FILE | _CRTDBG_MODE_DEBUG | _CRTDBG_MODE_WNDW
};

struct chain {
	struct {
		const void *hook;
		int installs;
	} links[MAX_CHAINED_HOOKS]; /* the newest last */
	size_t count;
};

static _Atomic int modes[_CRT_ERRCNT] = { _CRTDBG_MODE_DEBUG, _CRTDBG_MODE_WNDW,
	                                  _CRTDBG_MODE_WNDW };
static _Atomic(_HFILE) files[_CRT_ERRCNT] = { _CRTDBG_INVALID_HFILE, _CRTDBG_INVALID_HFILE,
	                                      _CRTDBG_INVALID_HFILE };
static _Atomic(_CRT_REPORT_HOOK) last_hook;
static struct chain narrow_chain, wide_chain; /* under the slow lock */

void crt_reject(const char *function, const char *problem)
{
	print_line("%s: %s", function, problem);
	errno = EINVAL;
}

static bool is_report_type(const char *function, int type)
{
	if (type < 0 || type >= _CRT_ERRCNT)
		crt_reject(function, "unknown report type");
	return type >= 0 && type < _CRT_ERRCNT;
}

int _CrtSetReportMode(int type, int mode)
{
	if (!is_report_type(__func__, type))
		return -1;
	if (mode == _CRTDBG_REPORT_MODE)
		return modes[type];
	if (!(mode & ~KNOWN_MODES))
		return atomic_exchange(&modes[type], mode);
	crt_reject(__func__, "unknown mode");
	return -1;
}

_HFILE _CrtSetReportFile(int type, _HFILE file)
{
	if (!is_report_type(__func__, type))
		return _CRTDBG_HFILE_ERROR;
	return file == _CRTDBG_REPORT_FILE ? files[type] : atomic_exchange(&files[type], file);
}

_CRT_REPORT_HOOK _CrtSetReportHook(_CRT_REPORT_HOOK hook)
{
	return atomic_exchange(&last_hook, hook);
}

_CRT_REPORT_HOOK _CrtGetReportHook(void)
{
	return last_hook;
}

/* How often the hook is installed now, or -1. */
static int change_chain(struct chain *chain, const void *hook, bool installs)
{
	size_t at = 0;

	while (at < chain->count && chain->links[at].hook != hook)
		at++;
	if (at == chain->count && (!installs || at == MAX_CHAINED_HOOKS))
		return api_fail(installs ? ENOMEM : EINVAL);
	int count = (at < chain->count ? chain->links[at].installs : 0) + (installs ? 1 : -1);

	if (at < chain->count && (installs || !count)) {
		memmove(&chain->links[at], &chain->links[at + 1],
		        (--chain->count - at) * sizeof *chain->links);
		at = chain->count;
	}
	if (count) {
		chain->links[at].hook = hook;
		chain->links[at].installs = count;
		chain->count += at == chain->count;
	}
	return count;
}

static int set_chained_hook(const char *function, struct chain *chain, int action, const void *hook)
{
	if (!hook || (action != _CRT_RPTHOOK_INSTALL && action != _CRT_RPTHOOK_REMOVE)) {
		crt_reject(function, "the hook is NULL, or the action unknown");
		return -1;
	}
	slow_lock();
	int count = change_chain(chain, hook, action == _CRT_RPTHOOK_INSTALL);

	slow_unlock();
	return count;
}

int _CrtSetReportHook2(int action, _CRT_REPORT_HOOK hook)
{
	return set_chained_hook(__func__, &narrow_chain, action, hook);
}

int _CrtSetReportHookW2(int action, _CRT_REPORT_HOOKW hook)
{
	return set_chained_hook(__func__, &wide_chain, action, hook);
}

static struct chain copy_of(const struct chain *chain)
{
	slow_lock();
	struct chain copy = *chain;

	slow_unlock();
	return copy;
}

/* Out of line, so that only a program with such hooks needs the room on its stack. */
static NOINLINE bool wide_hook_handles(int type, const char *message, int *result)
{
	struct chain hooks = copy_of(&wide_chain);
	wchar_t wide[MESSAGE_BYTES];
	bool handled = false;

	utf8_to_wide(wide, COUNT_OF(wide), message);
	while (!handled && hooks.count)
		handled = ((_CRT_REPORT_HOOKW)hooks.links[--hooks.count].hook)(type, wide, result);
	return handled;
}

static bool hook_handles(int type, char *message, int *result)
{
	static THREAD_LOCAL bool is_in_hook;
	_CRT_REPORT_HOOK last = last_hook;
	bool handled = false;

	if (is_in_hook)
		return false;
	struct chain hooks = copy_of(&narrow_chain);

	is_in_hook = true;
	while (!handled && hooks.count)
		handled =
			((_CRT_REPORT_HOOK)hooks.links[--hooks.count].hook)(type, message, result);
	handled = handled || (wide_chain.count && wide_hook_handles(type, message, result));
	handled = handled || (last && last(type, message, result));
	is_in_hook = false;
	return handled;
}

/* After what the stream holds, but not through it: that would allocate its buffer. -1 for none. */
static int descriptor_of(_HFILE file)
{
	if (file == _CRTDBG_FILE_STDOUT || file == _CRTDBG_FILE_STDERR)
		file = file == _CRTDBG_FILE_STDOUT ? stdout : stderr;
	if ((intptr_t)file <= MAX_DESCRIPTOR)
		return (intptr_t)file > 0 ? (int)(intptr_t)file : -1;
	fflush(file);
	return fileno(file);
}

static void write_all(int fd, const char *text)
{
	for (long written = 0; fd >= 0 && *text && (written >= 0 || written == -EINTR);
	     text += MAX(written, 0))
		written = kernel_call(SYS_write, fd, text, strlen(text));
}

/* Standard error stands for both the debugger's window and the dialog. */
static int deliver(int type, char *message)
{
	int saved_errno = errno;
	int result = 0;

	if (!hook_handles(type, message, &result)) {
		int mode = modes[type];
		int fd = mode & _CRTDBG_MODE_FILE ? descriptor_of(files[type]) : -1;

		write_all(fd, message);
		if (mode & ~_CRTDBG_MODE_FILE && fd != STDERR_FILENO)
			write_all(STDERR_FILENO, message);
		result = mode & _CRTDBG_MODE_WNDW && type != _CRT_WARN;
	}
	errno = saved_errno;
	return result;
}

static bool try_format(void *out, size_t size, bool is_wide, const void *format, va_list arguments)
{
	va_list copy;

	va_copy(copy, arguments);
	errno = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	int length =
		is_wide ? vswprintf(out, size, format, copy) : vsnprintf(out, size, format, copy);
#pragma GCC diagnostic pop
	va_end(copy);
	return length >= 0 || errno != EILSEQ;
}

/* printf gives up on a string of the other width that the locale cannot convert. */
static void format_text(void *out, size_t size, bool is_wide, const void *format, va_list arguments)
{
	int saved_errno = errno;
	locale_t utf8 = try_format(out, size, is_wide, format, arguments)
	                        ? NULL
	                        : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	if (utf8) {
		locale_t earlier = uselocale(utf8);

		try_format(out, size, is_wide, format, arguments);
		uselocale(earlier);
		freelocale(utf8);
	}
	errno = saved_errno;
}

int _CrtDbgReport(int type, const char *file, int line, const char *module, const char *format, ...)
{
	char message[MESSAGE_BYTES] = "";
	va_list arguments;

	(void)module;
	if (!is_report_type(__func__, type))
		return -1;
	char *end = message + (file ? sprintf(message, "%.1024s(%d) : ", file, line) : 0);

	if (type == _CRT_ASSERT)
		end = stpcpy(end, format ? "Assertion failed: " : "Assertion failed!");
	va_start(arguments, format);
	if (format)
		format_text(end, sizeof message - 1 - (size_t)(end - message), false, format,
		            arguments);
	va_end(arguments);
	if (type == _CRT_ASSERT)
		stpcpy(end + strlen(end), "\n");
	return deliver(type, message);
}

int _CrtDbgReportW(int type, const wchar_t *file, int line, const wchar_t *module,
                   const wchar_t *format, ...)
{
	wchar_t text[MESSAGE_BYTES / 2] = L"";
	char narrow[MESSAGE_BYTES];
	char narrow_file[MESSAGE_BYTES / 4] = "";
	va_list arguments;

	(void)module;
	va_start(arguments, format);
	if (format)
		format_text(text, COUNT_OF(text) - 1, true, format, arguments);
	va_end(arguments);
	if (file)
		utf8_from_wide(narrow_file, sizeof narrow_file, file);
	utf8_from_wide(narrow, sizeof narrow, text);
	return _CrtDbgReport(type, file ? narrow_file : NULL, line, NULL, format ? "%s" : NULL,
	                     narrow);
}

void _CrtDbgBreak(void)
{
	if (!breakpoint_is_handled())
		abort();
	kernel_raise(SIGTRAP);
}
