#include "guest/inspect/position.h"

#include "guest/access/backend.h"
#include "guest/core/thread.h"
#include "guest/loader/dynamic.h"
#include "guest/scan/interruption.h"
#include "guest/unwind/registers.h"
#include "shared/system/glibc.h"

/* libc's thin wrappers of these keep nothing in scratch registers or in the red zone. */
static bool waits_in_libc(const struct system_call *call, uintptr_t pc)
{
	static const long waits[] = { LEGACY_SYSCALL(pause),
		                      SYS_read,
		                      LEGACY_SYSCALL(poll),
		                      SYS_ppoll,
		                      SYS_pselect6,
		                      LEGACY_SYSCALL(epoll_wait),
		                      SYS_epoll_pwait,
		                      SYS_accept,
		                      SYS_accept4,
		                      SYS_recvfrom,
		                      SYS_recvmsg,
		                      SYS_wait4,
		                      SYS_clock_nanosleep,
		                      SYS_rt_sigsuspend,
		                      SYS_rt_sigtimedwait,
		                      SYS_nanosleep,
		                      LEGACY_SYSCALL(select),
		                      SYS_kill };

	bool waits_there = false;

	for (size_t i = 0; i < COUNT_OF(waits); i++)
		waits_there |= call->number == waits[i];
	const struct link_map *module = waits_there ? dynamic_module_of((const void *)pc) : NULL;

	return module &&
	       (module == glibc_object().map || dynamic_find(module, GLIBC_LIBPTHREAD_SYMBOL));
}

struct thread_position position_at_signal(const ucontext_t *interrupted)
{
	ucontext_t original = { .uc_stack = interrupted->uc_stack,
		                .uc_mcontext = interrupted->uc_mcontext };
	const ucontext_t *context = &original;

	program_state_recover(&original.uc_mcontext);
	uintptr_t sp = cpu_interrupted(context).sp;
	struct thread_position position = {
		.tid = (int)kernel_call(SYS_gettid),
		.descriptor = (uintptr_t)pthread_self(),
		.sp = sp - RED_ZONE,
		.site = cpu_interrupted(context),
		.link = cpu_interrupted_link(context),
		.signal_stack = (uintptr_t)context->uc_stack.ss_sp,
		.signal_stack_size = context->uc_stack.ss_size,
		.on_signal_stack =
			sp - (uintptr_t)context->uc_stack.ss_sp < context->uc_stack.ss_size,
	};
	struct system_call call;

	position.site.pc++;
	cpu_saved_words(context, position.registers);
	/*
	 * Vector registers are roots, since memmove may hold the only copy of a pointer in them. In
	 * a system call they hold only stale values.
	 */
	if (interruption_find_call(interrupted, &call) == CALL_NONE)
		position.vectors = (struct range){ cpu_vectors_start(interrupted),
			                           cpu_vectors_end(interrupted) };
	if (waits_in_libc(&call, position.site.pc)) {
		cpu_forget_scratch(position.registers);
		position.sp = sp;
	}
	return position;
}

void position_after(uintptr_t function, struct thread_position *position)
{
	stack_t signal_stack = { 0 };

	*position = (struct thread_position){ .tid = (int)kernel_call(SYS_gettid),
		                              .descriptor = (uintptr_t)pthread_self() };
	/* The function's own frames lie over dead ones, whose pointers would hide leaks. */
	cpu_capture(position->registers);
	cpu_capture_vectors(position->registers);
	unwind_to_caller_of(function, position->registers);
	kernel_call(SYS_sigaltstack, 0, &signal_stack);
	position->sp = position->registers[REGISTER_SP];
	position->site = (struct call_site){ position->registers[REGISTER_PC], position->sp,
		                             position->registers[REGISTER_FP] };
	position->signal_stack = (uintptr_t)signal_stack.ss_sp;
	position->signal_stack_size = signal_stack.ss_size;
	position->on_signal_stack = signal_stack.ss_flags & SS_ONSTACK;
}

bool position_is_stoppable(void)
{
	return !own_thread || !own_thread->is_in_system_realloc;
}

bool position_if_stoppable(const ucontext_t *context, struct thread_position *position)
{
	if (position_is_stoppable())
		*position = position_at_signal(context);
	return position_is_stoppable();
}
