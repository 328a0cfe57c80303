/* Notices a program that is about to confine itself. */
#include "guest/core/proc_proxy.h"
#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "guest/loader/symbol_file.h"

#include <stdarg.h>
#include <sys/prctl.h>

/* Either of these comes before a seccomp filter, which may kill a process that opens a file. */
EXPORTED int prctl(int option, ...)
{
	unsigned long values[4];
	va_list rest;

	runtime_start();
	va_start(rest, option);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		values[i] = va_arg(rest, unsigned long);
	va_end(rest);
	if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) {
		proc_proxy_prefer();
		symbol_file_stop_opening();
	}

	return ORIGINAL(prctl)(option, values[0], values[1], values[2], values[3]);
}
