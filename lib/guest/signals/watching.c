#include "guest/signals/watching.h"

#include "guest/core/thread.h"
#include "guest/signals/syscall_trap.h"
#include "shared/heap/watch.h"

#include <string.h>

/* One instruction that runs with the pages open, and with other signals held back. */
struct single_step {
	uintptr_t target; /* 0 while there is no step */
	struct call_site site;
	uint64_t signal_mask;
};

static THREAD_LOCAL struct single_step step;

/* Without the trap, a system call that writes into the block would fail. */
static bool trap_system_calls(struct range pages)
{
	if (syscall_trap_install(pages))
		return true;
	log_text(thread_current()->log, MESSAGE_GAP,
	         "The kernel refused the seccomp filter that --watch needs, so the block had "
	         "only a page guard.");
	return false;
}

void watching_start(void)
{
	watch_start(trap_system_calls);
}

static void blame_if_damaged(struct range range, struct call_site site)
{
	struct thread *thread = watch_is_damaged(range) ? thread_enter() : NULL;

	if (thread) {
		watch_blame(thread_stack(thread, site).stack);
		thread_leave(thread);
	}
}

/* The kernel's signal frame holds one word of the mask, not all of libc's sigset_t. */
static uint64_t swap_signal_mask(ucontext_t *context, uint64_t mask)
{
	uint64_t earlier;

	memcpy(&earlier, &context->uc_sigmask, sizeof earlier);
	memcpy(&context->uc_sigmask, &mask, sizeof mask);
	return earlier;
}

static void begin_step(const void *target, ucontext_t *context)
{
	step = (struct single_step){ (uintptr_t)target, cpu_interrupted(context),
		                     swap_signal_mask(context, ~CRASH_SIGNALS) };
	step.site.pc++;
	cpu_set_stepping(context, true);
	watch_open();
}

static void end_step(ucontext_t *context)
{
	struct single_step ended = step;

	step.target = 0;
	cpu_set_stepping(context, false);
	swap_signal_mask(context, ended.signal_mask);
	watch_close();
	/* Damage farther off is another thread's, which met the pages open. */
	blame_if_damaged((struct range){ ended.target - WIDEST_STORE, ended.target + WIDEST_STORE },
	                 ended.site);
}

/* The call may block, so it runs under the program's own signal mask. */
static void repeat_system_call(long number, ucontext_t *context)
{
	static const struct range anywhere = { 0, UINTPTR_MAX };
	long words[SYSTEM_CALL_ARGUMENTS];

	cpu_syscall_arguments(context, words);
	bool writes_block = syscall_trap_may_write(number, words, watch_holds);
	bool is_suspect = writes_block && !watch_is_damaged(anywhere);

	if (writes_block)
		watch_open();
	kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, &context->uc_sigmask, 0, sizeof(uint64_t));
	cpu_set_syscall_result(context, cpu_syscall(number, words[0], words[1], words[2], words[3],
	                                            words[4], words[5]));
	if (writes_block)
		watch_close();
	if (is_suspect)
		blame_if_damaged(anywhere, cpu_interrupted(context));
}

bool watching_takes(const siginfo_t *info, ucontext_t *context)
{
	/* Any other signal means that the instruction has failed, and may be tried anew. */
	if (step.target) {
		end_step(context);
		if (info->si_signo == SIGTRAP)
			return true;
	}
	if (syscall_trap_raised(info)) {
		repeat_system_call(info->si_syscall, context);
		return true;
	}
	if (info->si_signo != SIGSEGV || info->si_code != SEGV_ACCERR ||
	    !cpu_fault_was_write(context) || !watch_protects(info->si_addr))
		return false;
	begin_step(info->si_addr, context);
	return true;
}
