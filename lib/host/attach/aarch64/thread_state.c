#include "host/attach/thread_state.h"

#include "host/attach/register_set.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <time.h>
#include <ucontext.h>

enum {
	SVC_BYTES = 4,
	NUMBER_REGISTER = 8,
	LINK_REGISTER = 30,
	STACK_ALIGNMENT = 16,
	BRANCH_TYPE_BITS = 3 << 10, /* of pstate: the next instruction must be a landing pad */
	REGISTER_SET_SVE = 0x405,
	REGISTER_SET_STREAMING_SVE = 0x40B,
	SVE_IS_LIVE = 1,
	SVE_RECORD_MAGIC = 0x53564501,
	/* Enough for vectors of 512 bits, the longest that fit a plain signal frame. */
	MAX_SVE_BYTES = 3 << 10
};

/* As ptrace gives it. Older headers lack this, and the signal frame's record below. */
struct sve_state {
	uint32_t size, max_size;
	uint16_t vector_length, max_vector_length, flags, reserved;
	uint8_t registers[MAX_SVE_BYTES];
};

struct sve_record {
	uint32_t magic, size;
	uint16_t vector_length, reserved[3];
};

struct saved_registers {
	struct user_regs_struct general;
	struct user_fpsimd_struct vectors;
	struct sve_state sve;
};

/* mov x8, #139; svc #0 */
const uint8_t signal_return_code[] = { 0x68, 0x11, 0x80, 0xD2, 0x01, 0x00, 0x00, 0xD4 };
const size_t signal_return_code_size = sizeof signal_return_code;

static bool write_general(pid_t tid, const struct user_regs_struct *registers)
{
	return register_set_write(tid, NT_PRSTATUS, registers, sizeof *registers);
}

static struct thread_call call_in(const struct user_regs_struct *registers)
{
	struct thread_call call = {
		(long)registers->regs[NUMBER_REGISTER], { 0 }, registers->sp, registers->pc
	};

	memcpy(call.arguments, registers->regs, sizeof call.arguments);
	return call;
}

bool thread_read_call(pid_t tid, struct thread_call *call)
{
	struct user_regs_struct registers;

	if (!register_set_read(tid, NT_PRSTATUS, &registers, sizeof registers))
		return false;
	*call = call_in(&registers);
	return true;
}

/*
 * Before the stop, the kernel has stepped back to the svc of a call that is to be made again, and
 * has forgotten the call. One that failed with EINTR has lost its first argument.
 */
static enum thread_activity find_activity(pid_t tid, struct user_regs_struct *general,
                                          const struct thread_call *seen)
{
	if (seen->number < 0 || seen->sp != general->sp ||
	    seen->number != (long)general->regs[NUMBER_REGISTER])
		return THREAD_COMPUTES;
	if (general->pc == seen->pc && (long)general->regs[0] == -EINTR &&
	    seen->number != SYS_close) {
		general->pc -= SVC_BYTES;
		general->regs[0] = seen->arguments[0];
		write_general(tid, general);
	}
	if (general->pc == seen->pc - SVC_BYTES)
		return THREAD_WAITS;
	return general->pc == seen->pc ? THREAD_LEAVES_CALL : THREAD_COMPUTES;
}

bool thread_state_read(struct thread_state *state, const struct thread_call *seen)
{
	struct saved_registers *saved = state->saved = xcalloc(1, sizeof *saved);
	struct sve_state *sve = &saved->sve;

	if (register_set_read(state->tid, NT_PRSTATUS, &saved->general, sizeof saved->general) !=
	    sizeof saved->general)
		return false;
	state->activity = find_activity(state->tid, &saved->general, seen);
	state->call = call_in(&saved->general);
	if (register_set_read(state->tid, REGISTER_SET_STREAMING_SVE, sve, sizeof *sve) &&
	    sve->flags & SVE_IS_LIVE && sve->size > offsetof(struct sve_state, registers))
		return false;
	/* A system call keeps only the low 128 bits of each vector. */
	if (state->activity != THREAD_COMPUTES ||
	    !register_set_read(state->tid, REGISTER_SET_SVE, sve, sizeof *sve))
		sve->flags = 0;
	return (!(sve->flags & SVE_IS_LIVE) || sve->size <= sizeof *sve) &&
	       register_set_read(state->tid, NT_PRFPREG, &saved->vectors, sizeof saved->vectors);
}

/* The records end with one of zeroes. */
static void put_vectors(uint8_t *records, const struct saved_registers *saved)
{
	struct fpsimd_context basic = { .head = { FPSIMD_MAGIC, sizeof basic },
		                        .fpsr = saved->vectors.fpsr,
		                        .fpcr = saved->vectors.fpcr };
	size_t length = saved->sve.vector_length;
	/* 32 vectors, and 17 predicates with a bit for each of a vector's bytes. */
	size_t size = 32 * length + 17 * (length / 8);
	struct sve_record scalable = { SVE_RECORD_MAGIC,
		                       (uint32_t)ROUND_UP(sizeof scalable + size, STACK_ALIGNMENT),
		                       (uint16_t)length,
		                       { 0 } };

	memcpy(basic.vregs, saved->vectors.vregs, sizeof basic.vregs);
	records = mempcpy(records, &basic, sizeof basic);
	if (saved->sve.flags & SVE_IS_LIVE)
		memcpy(mempcpy(records, &scalable, sizeof scalable), saved->sve.registers, size);
}

void thread_state_build_frame(const struct thread_state *state, uint64_t top,
                              struct signal_frame *frame)
{
	const struct user_regs_struct *general = &state->saved->general;
	/* The kernel passes over the zeroes that stand for the alternate signal stack. */
	struct {
		siginfo_t info;
		ucontext_t context;
	} layout = { .context.uc_mcontext = {
			     .sp = general->sp, .pc = general->pc, .pstate = general->pstate } };

	memcpy(layout.context.uc_mcontext.regs, general->regs, sizeof general->regs);
	memcpy(&layout.context.uc_sigmask, &frame->signal_mask, sizeof frame->signal_mask);
	put_vectors(layout.context.uc_mcontext.__reserved, state->saved);
	frame->address = frame->sp = ROUND_DOWN(top - sizeof layout, STACK_ALIGNMENT);
	frame->size = sizeof layout;
	memcpy(frame->bytes, &layout, sizeof layout);
}

bool thread_state_call(const struct thread_state *state, const struct signal_frame *frame,
                       uint64_t function, const uint64_t arguments[2])
{
	struct user_regs_struct registers = state->saved->general;

	registers.pc = function;
	registers.regs[0] = arguments[0];
	registers.regs[1] = arguments[1];
	registers.regs[LINK_REGISTER] = frame->signal_return;
	registers.sp = frame->sp;
	registers.pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
	return write_general(state->tid, &registers);
}

/* In this order the thread reaches the frame, even if we die between the two steps. */
bool thread_skip_to_frame(pid_t tid, const struct signal_frame *frame)
{
	const int no_call = -1;
	struct user_regs_struct registers;

	if (!register_set_read(tid, NT_PRSTATUS, &registers, sizeof registers))
		return false;
	registers.pc = frame->signal_return;
	registers.sp = frame->sp;
	return write_general(tid, &registers) &&
	       register_set_write(tid, NT_ARM_SYSTEM_CALL, &no_call, sizeof no_call);
}

/* The kernel goes on with these through restart_syscall, which knows the deadline. */
static bool has_relative_timeout(const struct thread_call *call)
{
	if (call->number == SYS_futex)
		return (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && call->arguments[3];
	return call->number == SYS_nanosleep ||
	       (call->number == SYS_clock_nanosleep && !(call->arguments[1] & TIMER_ABSTIME));
}

bool thread_state_resume_wait(const struct thread_state *state)
{
	const struct saved_registers *saved = state->saved;
	struct user_regs_struct registers = saved->general;

	if (has_relative_timeout(&state->call))
		registers.regs[NUMBER_REGISTER] = SYS_restart_syscall;
	return register_set_write(state->tid, NT_PRFPREG, &saved->vectors, sizeof saved->vectors) &&
	       write_general(state->tid, &registers);
}
