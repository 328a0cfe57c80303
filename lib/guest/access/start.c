#include "guest/access/start.h"

#include "guest/access/access.h"
#include "guest/access/native_functions.h"
#include "guest/access/signal_handlers.h"
#include "guest/access/string_functions.h"
#include "guest/core/announce.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/loader/dynamic.h"
#include "guest/scan/proc.h"
#include "shared/base/system_path.h"
#include "shared/session/program.h"
#include "shared/system/glibc.h"
#include "shared/system/signal_deferral.h"
#include "shared/system/slow_lock.h"

#include <string.h>

static bool has_tried;

static bool is_under_debugger(void)
{
	char name[32];
	int tracer = proc_tracer();

	return tracer && proc_read_name(tracer, name, sizeof name) && program_is_debugger(name);
}

/* LOSS_COUNT if there is none. */
static enum coverage_loss obstacle(void)
{
	if (cpu_has_shadow_stack())
		return LOSS_SHADOW_STACK;
	return is_under_debugger() ? LOSS_DEBUGGER : LOSS_COUNT;
}

/*
 * Nearly every C++ program has libstdc++ set up its standard streams and the classic locale. That
 * is five times the code of a small C program, runs once, and works on the library's static memory.
 */
static void keep_stream_setup_native(void)
{
	access_keep_native(dynamic_find_anywhere("_ZNSt8ios_base4InitC1Ev"));
}

static bool start(void)
{
	enum coverage_loss loss = obstacle();

	has_tried = true;
	if (loss != LOSS_COUNT) {
		coverage_note_loss(loss);
		return false;
	}
	string_functions_start();
	keep_stream_setup_native();
	native_functions_add(
		(struct native_function){ (uintptr_t)access_leave, access_leave, true });
	/* A copy of it would take the routine that it jumps to for the program's code. */
	native_functions_add(
		(struct native_function){ (uintptr_t)access_enter, access_enter, true });
	if (!translator_start(recording.session))
		return false;
	glibc_stop_rseq();
	coverage_note_start();
	return true;
}

static bool may_start(void)
{
	return recording.session && settings.is_debug && settings.options.checks_access &&
	       !has_tried;
}

void access_start_if_wanted(void)
{
	if (may_start() && announce_may_be_gated() && start())
		signal_deferral_allow(!glibc_has_had_threads());
}

void access_start_for_library(const char *path)
{
	/* A bare name may lead anywhere. */
	if (!path || !may_start() || !path_is_own(path, recording.session->working_folder))
		return;
	slow_lock();
	if (!has_tried && start()) {
		signal_handlers_take_over();
		if (glibc_has_had_threads())
			coverage_note_loss(LOSS_EARLIER_THREADS);
	}
	slow_unlock();
}

void access_keep_native(const void *function)
{
	native_functions_add((struct native_function){ (uintptr_t)function, function, false });
}
