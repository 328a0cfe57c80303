#include "guest/core/breakpoint.h"

#include "guest/core/print.h"
#include "guest/core/recording.h"
#include "guest/scan/proc.h"
#include "shared/system/kernel.h"

#include <inttypes.h>

static bool program_takes_trap(void)
{
	struct sigaction action;

	return sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
}

bool breakpoint_is_handled(void)
{
	return proc_tracer() || program_takes_trap();
}

void breakpoint_at_request(const struct heap_request *request)
{
	bool is_handled = breakpoint_is_handled();

	if (!is_handled) {
		print_line("break: request %" PRIu64 " is %s of %" PRIu64
		           " bytes; no debugger is attached",
		           request->request, call_name(request->call), request->size);
		print_stack("called at", request->stack);
	}
	/*
	 * An unhandled SIGTRAP would cut a recording short. Without one, its core file is the next
	 * best thing to a debugger.
	 */
	if (is_handled || !recording.session)
		kernel_raise(SIGTRAP);
}
