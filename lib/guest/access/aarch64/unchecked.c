/* What the runtime calls in this folder, for a processor on which accesses are not checked. */
#include "guest/access/access.h"
#include "guest/access/backend.h"
#include "guest/access/native_functions.h"
#include "guest/access/signal_handlers.h"
#include "guest/access/start.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

_Atomic bool translator_is_on;
const uint8_t gate_native_return[1];

void access_enter(void)
{
}

void access_leave(void)
{
}

void access_start_if_wanted(void)
{
}

void access_start_for_library(const char *path)
{
}

void access_keep_native(const void *function)
{
}

void native_functions_add(struct native_function function)
{
}

void coverage_log(struct log *log)
{
}

bool code_cache_first_mapping(struct range range, struct range *found)
{
	return false;
}

bool program_state_recover(mcontext_t *machine)
{
	return false;
}

void signal_handlers_exempt(signal_handler *handler)
{
}

bool signal_context_to_original(const siginfo_t *info, ucontext_t *context)
{
	return true;
}

void signal_context_to_copy(ucontext_t *context)
{
}

void signal_context_keep_original(ucontext_t *context)
{
}
