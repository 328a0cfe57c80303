#include "guest/signals/signals.h"

#include "guest/access/access.h"
#include "guest/access/signal_handlers.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/core/thread.h"
#include "guest/inspect/ending.h"
#include "guest/loader/originals.h"
#include "guest/unwind/registers.h"
#include "shared/system/raw_signal.h"

#include <stdlib.h>

#define ENDING_SIGNALS                                                                             \
	(SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGPIPE) |     \
	 SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2) |   \
	 SIGNAL_BIT(SIGXCPU) | SIGNAL_BIT(SIGXFSZ))

enum {
	STANDARD_SIGNALS = 32
};

static struct sigaction program_actions[STANDARD_SIGNALS];

/* The signal arrives again as the handler returns, so a core file shows the program's own state. */
static void die_on_return(int number, ucontext_t *context)
{
	kernel_signal_mask(SIG_BLOCK, SIGNAL_BIT(number));
	raw_signal_take(number, NULL, 0, 0);
	signal_context_keep_original(context);
	sigfillset(&context->uc_sigmask);
	sigdelset(&context->uc_sigmask, number);
	kernel_raise(number);
}

static bool is_stray_access(const siginfo_t *info, const ucontext_t *context)
{
	if (info->si_signo != SIGSEGV || info->si_code <= 0 || !heap_owns(info->si_addr))
		return false;
	struct thread *thread = thread_enter();
	struct call_site site = cpu_interrupted(context);

	if (!thread)
		return false;
	site.pc++;
	bool is_stray = heap_fault(
		info->si_addr, cpu_fault_was_write(context),
		unwind_instruction(thread->unwinder, site, cpu_interrupted_link(context)).stack);

	thread_leave(thread);
	return is_stray;
}

static void take_default_action(int number, const siginfo_t *info, ucontext_t *context)
{
	bool is_crash = SIGNAL_BIT(number) & CRASH_SIGNALS;

	if (recording.session && process_is_current()) {
		if (!is_crash && own_thread && own_thread->is_in_system_realloc) {
			own_thread->postponed_signal = number;
			return;
		}
		ending_by_signal(info, context, is_crash);
	}
	die_on_return(number, context);
}

/* When a handler returns to abort(), that restores the default action behind our back. */
static bool is_inside_abort(void)
{
	uintptr_t registers[REGISTER_COUNT] = { 0 };

	cpu_capture(registers);
	return unwind_to_caller_of((uintptr_t)abort, registers);
}

static void handle(int number, siginfo_t *info, void *context)
{
	struct sigaction action = program_actions[number];

	if (is_stray_access(info, context))
		return;
	if (action.sa_handler == SIG_DFL) {
		take_default_action(number, info, context);
		return;
	}
	if (action.sa_flags & SA_RESETHAND)
		program_actions[number].sa_handler = SIG_DFL;
	/* A handler of one argument ignores the others, which the kernel passes too. */
	access_enter();
	action.sa_sigaction(number, info, context);
	access_leave();
	if (number == SIGABRT && is_inside_abort())
		take_default_action(number, info, context);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (!signal_context_to_original(info, context))
		return;
	handle(number, info, context);
	signal_context_to_copy(context);
}

static bool is_watched(int number)
{
	/* The first process of a namespace is immune to default actions, and must stay so. */
	uint64_t watched = CRASH_SIGNALS | (process.pid == 1 ? 0 : ENDING_SIGNALS);

	/* Without a recorder, the library needs only the signals of page guards. */
	if (!recording.session)
		watched = signals_needed();
	return number > 0 && number < STANDARD_SIGNALS && watched & SIGNAL_BIT(number);
}

uint64_t signals_needed(void)
{
	const struct heap_options *options = &settings.options;
	/* A freed huge block is inaccessible too, but the library takes no signal for that alone.
	 */
	bool may_fault = recording.session || options->watch || options->guard == GUARD_PAGE ||
	                 options->guard == GUARD_PAGE_BEFORE;

	return settings.is_debug && may_fault ? SIGNAL_BIT(SIGSEGV) : 0;
}

void signals_adopt(int number)
{
	struct sigaction action;

	if (!is_watched(number) || !process_is_current() ||
	    ORIGINAL(sigaction)(number, NULL, &action) != 0 || action.sa_handler == SIG_IGN ||
	    action.sa_sigaction == on_signal)
		return;
	bool is_default = action.sa_handler == SIG_DFL;

	if (!is_default && number != SIGSEGV && number != SIGABRT &&
	    !(action.sa_flags & SA_RESETHAND))
		return;
	program_actions[number] = action;
	if (is_default) {
		action.sa_flags = SA_ONSTACK | SA_RESTART;
		sigfillset(&action.sa_mask);
	}
	action.sa_flags = (action.sa_flags & ~(int)SA_RESETHAND) | SA_SIGINFO;
	action.sa_sigaction = on_signal;
	ORIGINAL(sigaction)(number, &action, NULL);
}

void signals_unmask(int number, struct sigaction *action)
{
	if (action->sa_sigaction == on_signal)
		*action = program_actions[number];
}

void signals_start(void)
{
	signal_handlers_exempt(on_signal);

	for (int number = 1; number < STANDARD_SIGNALS; number++)
		signals_adopt(number);
}
