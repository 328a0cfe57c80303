#include "guest/scan/interruption.h"

#include "guest/unwind/registers.h"
#include "shared/base/compiler.h"
#include "shared/system/raw_signal.h"
#include "shared/system/stop_signal.h"

#include <errno.h>
#include <sys/socket.h>

#define RESUMING_MARK ((uintptr_t)0x6874726573756d65)

THREAD_LOCAL struct noted_call noted_call;

/* The end of the buffer that finish_transfer() works on, and whether a later signal cut in. */
static THREAD_LOCAL uintptr_t transfer_end;
static THREAD_LOCAL volatile bool transfer_was_cut;

/*
 * Whether the signal met wait_out_deadline() at its marked call. The mark alone is not enough: a
 * handler of the program's that runs at that point starts with it in its registers too.
 */
static bool is_resuming(const struct system_call *call)
{
	return call->arguments[4] == RESUMING_MARK && call->arguments[3] == sizeof(uint64_t) &&
	       !call->arguments[2] && !call->result;
}

enum call_stage interruption_find_call(const ucontext_t *context, struct system_call *call)
{
	enum call_stage stage = cpu_interrupted_call(context, call);
	int frames =
		stage == CALL_RETURNED && call->number < 0 ? cpu_frames_to_call_number(call) : 0;
	uintptr_t registers[REGISTER_COUNT];

	if (!frames)
		return stage;
	cpu_interrupted_registers(context, registers);
	if (unwind_frames(registers, frames))
		call->number = *(const long *)registers[REGISTER_SP];
	return stage;
}

struct interruption interruption_of(const siginfo_t *info, ucontext_t *context)
{
	struct interruption found = { .context = context };
	int seen = (info->si_errno & STOP_CALL_MASK) - 1;

	found.stage = interruption_find_call(context, &found.call);
	if (found.stage == CALL_RETURNED && is_resuming(&found.call))
		return *(const struct interruption *)found.call.arguments[5];
	bool lost_argument = CPU_RESULT_REPLACES_ARGUMENT && found.stage == CALL_RETURNED;
	bool is_noted = noted_call.number && noted_call.number == found.call.number &&
	                noted_call.second == found.call.arguments[1];

	if (lost_argument)
		found.call.arguments[0] =
			is_noted ? noted_call.first : stop_signal_first_argument(info);
	found.was_asleep = found.stage != CALL_NONE && seen >= 0 &&
	                   system_call_digest(&found.call) == (uintptr_t)info->si_value.sival_ptr;
	if (found.was_asleep)
		found.call.number = seen;
	found.knows_arguments = found.was_asleep || is_noted || !lost_argument;
	return found;
}

static uint64_t program_mask(const struct interruption *interruption)
{
	return SIGSET_BITS(&interruption->context->uc_sigmask);
}

static bool has_handler(int number, unsigned long unless_flags)
{
	struct raw_action action = { 0 };

	kernel_call(SYS_rt_sigaction, number, 0, &action, sizeof action.mask);
	return (uintptr_t)action.handler > (uintptr_t)SIG_IGN && !(action.flags & unless_flags);
}

/*
 * A signal of the program's that came while we held the thread must still end the call. Another
 * thread may take it first, so the only way to know is to let its handler run here.
 */
static bool program_interrupts(const struct interruption *interruption, unsigned long unless_flags)
{
	uint64_t mask = program_mask(interruption);
	uint64_t pending = 0;
	struct timespec no_wait = { 0 };

	kernel_call(SYS_rt_sigpending, &pending, sizeof pending);
	for (pending &= ~mask & ~SIGNAL_BIT(STOP_SIGNAL); pending; pending &= pending - 1)
		if (has_handler(__builtin_ctzll(pending) + 1, unless_flags))
			return kernel_call(SYS_ppoll, 0, 0, &no_wait, &mask, sizeof mask) == -EINTR;
	return false;
}

static bool kernel_keeps_deadline(const struct system_call *call)
{
	if (call->number == SYS_clock_nanosleep)
		return !(call->arguments[1] & TIMER_ABSTIME);
	return call->number == SYS_nanosleep || call->number == LEGACY_SYSCALL(poll) ||
	       call->number == SYS_futex || call->number == SYS_restart_syscall;
}

/*
 * restart_syscall waits for just the time that is left, but a return from any handler makes it
 * fail with EINTR. So ours does not return; if one of the program's does, EINTR is right.
 */
static _Noreturn void wait_out_deadline(const struct interruption *interruption)
{
	const ucontext_t *context = interruption->context;
	uint64_t mask = program_mask(interruption);

	if ((unsigned)context->uc_stack.ss_flags & KERNEL_SS_AUTODISARM)
		kernel_call(SYS_sigaltstack, &context->uc_stack);
	cpu_abandon_handler();
	/* The spare arguments let a second stop signal, which would arrive here, take over. */
	kernel_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask, RESUMING_MARK,
	            interruption);
	cpu_jump_to_call(context, SYS_restart_syscall);
}

/* After EINTR, these two have done their work all the same. */
static bool may_repeat(const struct system_call *call)
{
	return call->number >= 0 && call->number != SYS_close && call->number != SYS_rt_sigreturn;
}

static bool is_stream(uintptr_t socket)
{
	int type = 0;
	socklen_t size = sizeof type;

	kernel_call(SYS_getsockopt, socket, SOL_SOCKET, SO_TYPE, &type, &size);
	return type == SOCK_STREAM;
}

static bool waits_for_all_bytes(const struct system_call *call)
{
	if (call->number == SYS_recvfrom)
		return (call->arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
		       is_stream(call->arguments[0]);
	return call->number == SYS_write || call->number == SYS_sendto;
}

static void finish_transfer(const struct interruption *interruption)
{
	const struct system_call *call = &interruption->call;
	const uintptr_t *arguments = call->arguments;
	uintptr_t done = (uintptr_t)call->result;
	uintptr_t outer_end = transfer_end;

	transfer_end = arguments[1] + arguments[2];
	kernel_signal_mask(SIG_SETMASK, program_mask(interruption));
	do {
		transfer_was_cut = false;
		long count =
			kernel_call(call->number, arguments[0], arguments[1] + done,
		                    arguments[2] - done, arguments[3], arguments[4], arguments[5]);

		if (count <= 0)
			break;
		done += (uintptr_t)count;
	} while (transfer_was_cut && done < arguments[2]);
	transfer_end = outer_end;
	cpu_set_call_result(interruption->context, call, (long)done);
}

static void undo_short_count(const struct interruption *interruption)
{
	const struct system_call *call = &interruption->call;

	/* Left to the loop that is under way, or handlers would pile up on the stack. */
	if (call->arguments[1] + call->arguments[2] == transfer_end)
		transfer_was_cut = true;
	else if (interruption->knows_arguments && waits_for_all_bytes(call) &&
	         !program_interrupts(interruption, 0))
		finish_transfer(interruption);
}

/*
 * Whether the kernel has stepped the thread back to repeat a call. One that is merely about to make
 * the same call again, in a loop, has the same registers.
 */
static bool was_waiting(const struct interruption *interruption)
{
	static const long waits[] = { SYS_read,   SYS_readv,   SYS_recvfrom, SYS_recvmsg,
		                      SYS_accept, SYS_accept4, SYS_connect,  SYS_wait4,
		                      SYS_waitid, SYS_flock };

	for (size_t i = 0; i < COUNT_OF(waits); i++)
		if (interruption->call.number == waits[i])
			return true;
	return interruption->was_asleep;
}

void interruption_undo(const struct interruption *interruption)
{
	const struct system_call *call = &interruption->call;

	if (interruption->stage == CALL_TO_REPEAT && was_waiting(interruption) &&
	    program_interrupts(interruption, SA_RESTART))
		cpu_set_call_result(interruption->context, call, -EINTR);
	if (interruption->stage != CALL_RETURNED)
		return;
	if (call->result > 0 && (uintptr_t)call->result < call->arguments[2])
		undo_short_count(interruption);
	if (call->result != -EINTR)
		return;
	if (kernel_keeps_deadline(call) && cpu_can_jump_to_call())
		wait_out_deadline(interruption);
	if (interruption->knows_arguments && may_repeat(call) &&
	    !program_interrupts(interruption, 0))
		cpu_repeat_call(interruption->context, call);
}
