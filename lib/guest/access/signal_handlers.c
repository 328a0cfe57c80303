#include "guest/access/signal_handlers.h"

#include "guest/access/backend.h"
#include "guest/access/gate.h"
#include "guest/access/range_check.h"
#include "guest/access/system_call_buffers.h"
#include "guest/access/translator.h"
#include "guest/core/process.h"
#include "guest/unwind/registers.h"
#include "shared/system/glibc.h"
#include "shared/system/raw_signal.h"
#include "shared/system/signal_deferral.h"

static struct program_handler {
	signal_handler *_Atomic function;
	bool wants_info;
} handlers[NSIG];

static signal_handler *exempt;

void signal_handlers_exempt(signal_handler *handler)
{
	exempt = handler;
}

static bool is_programs(const struct raw_action *action)
{
	return (uintptr_t)action->handler > (uintptr_t)SIG_IGN && action->handler != exempt &&
	       action->handler != gate_signal_entry && !raw_signal_is_ours(action);
}

static long set_action(uintptr_t number, const struct raw_action *action,
                       struct raw_action *earlier)
{
	signal_handler *old_function = handlers[number].function;
	bool old_wants_info = handlers[number].wants_info;
	struct raw_action passed;
	/* A child of vfork shares the table with its parent, and so must keep its handlers out of
	 * it. */
	bool sets_handler = action && is_programs(action);
	bool wraps = sets_handler && process_is_current();

	if (sets_handler && (!wraps || number > GLIBC_SETXID_SIGNAL))
		signal_deferral_allow(false);
	if (wraps) {
		handlers[number].function = action->handler;
		handlers[number].wants_info = action->flags & SA_SIGINFO;
		passed = (struct raw_action){ gate_signal_entry, action->flags | SA_SIGINFO,
			                      action->restorer, action->mask };
		action = &passed;
	}
	long result = kernel_call(SYS_rt_sigaction, number, action, earlier, sizeof passed.mask);

	if (result < 0 || !earlier)
		return result;
	/* With SA_RESETHAND, the kernel puts the default back and keeps the flags. */
	if (old_function && !old_wants_info &&
	    (earlier->handler == gate_signal_entry ||
	     (!earlier->handler && earlier->flags & SA_RESETHAND)))
		earlier->flags &= ~(unsigned long)SA_SIGINFO;
	if (earlier->handler == gate_signal_entry)
		earlier->handler = old_function;
	return result;
}

bool signal_handlers_set(struct system_call *call)
{
	const struct raw_action *action = (const struct raw_action *)call->arguments[1];
	uintptr_t number = (unsigned)call->arguments[0];

	if (number >= NSIG || call->arguments[3] != sizeof action->mask ||
	    (action && !kernel_can_read(action, sizeof *action)))
		return false;
	call->result = set_action(number, action, (struct raw_action *)call->arguments[2]);
	return true;
}

void signal_handlers_take_over(void)
{
	for (uintptr_t number = 1; number < NSIG; number++) {
		struct raw_action action = { 0 };

		if (set_action(number, NULL, &action) == 0 && is_programs(&action))
			set_action(number, &action, NULL);
	}
}

static bool is_fault(const siginfo_t *info)
{
	return (info->si_signo == SIGSEGV || info->si_signo == SIGBUS) && info->si_code > 0;
}

/* These give the instruction's address as well. */
static void correct_info(siginfo_t *info, uintptr_t copy_pc, uintptr_t pc)
{
	bool has_address = SIGNAL_BIT(info->si_signo) & CRASH_SIGNALS && info->si_code > 0;

	if (has_address && (uintptr_t)info->si_addr == copy_pc)
		info->si_addr = (void *)pc;
}

/* With SA_RESETHAND the kernel has put the default back, though no handler has run yet. */
static void undo_reset(int number)
{
	struct raw_action action = { 0 };

	if (kernel_call(SYS_rt_sigaction, number, 0, &action, sizeof action.mask) < 0 ||
	    action.handler)
		return;
	action.handler = gate_signal_entry;
	raw_signal_restore(number, &action);
}

bool signal_context_to_original(const siginfo_t *info, ucontext_t *context)
{
	mcontext_t *machine = &context->uc_mcontext;
	uintptr_t pc = cpu_interrupted(context).pc;
	struct system_call call;
	bool has_finished_call = program_state_finished_call(context, &call);

	if (!gate_return_routine)
		return true;
	if (signal_is_deferred(info, context)) {
		undo_reset(info->si_signo);
		return false;
	}
	if (is_fault(info) && program_state_skip_test(machine))
		return false;
	/* A jump to what is not executable is left to the original, where it faults. */
	bool was_native = !program_state_recover(machine) &&
	                  !(is_fault(info) && (uintptr_t)info->si_addr == pc);
	struct instruction_site site = { cpu_interrupted(context), cpu_interrupted_link(context) };

	*program_state_native_pc(context) = was_native ? pc : 0;
	correct_info((siginfo_t *)info, pc, site.frame.pc);
	/* The thread will not come back to the gate, which would have done this. */
	if (has_finished_call)
		system_call_check_after(&call, &site);
	if (program_state_is_single_stepping(machine))
		translator_stop(LOSS_SINGLE_STEPPING);
	/* The kernel has written this frame, perhaps onto a signal stack that has been freed. */
	site.frame.pc++;
	if (!range_is_valid((uintptr_t)context, sizeof *machine))
		range_report(&site, (uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size,
		             true);
	return true;
}

void signal_context_to_copy(ucontext_t *context)
{
	uintptr_t pc = cpu_interrupted(context).pc;

	if (translator_is_on && pc != *program_state_native_pc(context))
		cpu_set_pc(context, (uintptr_t)translator_resume(pc));
}

void signal_context_keep_original(ucontext_t *context)
{
	*program_state_native_pc(context) = cpu_interrupted(context).pc;
}

/*
 * From 2.41 on, glibc's handler cancels a thread only between libc's look at the request and the
 * system call that follows. A thread may be in the gate on the way, and would then block for ever.
 */
static void cancel_as_if_outside_gate(int number, siginfo_t *info, void *context)
{
	ucontext_t shown = { .uc_mcontext = ((const ucontext_t *)context)->uc_mcontext };
	uintptr_t registers[REGISTER_COUNT];

	cpu_interrupted_registers(&shown, registers);
	registers[REGISTER_PC]++;
	if (unwind_to_caller_of((uintptr_t)gate_system_call_entry, registers) ||
	    unwind_to_caller_of((uintptr_t)gate_entry, registers))
		cpu_set_pc(&shown, registers[REGISTER_PC] - 1);
	handlers[number].function(number, info, &shown);
}

void *gate_before_handler(int number, siginfo_t *info, void *context)
{
	if (!signal_context_to_original(info, context))
		return NULL;
	return number == GLIBC_CANCEL_SIGNAL && *program_state_native_pc(context)
	               ? cancel_as_if_outside_gate
	               : handlers[number].function;
}
