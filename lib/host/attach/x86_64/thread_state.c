#include "host/attach/thread_state.h"

#include "host/attach/register_set.h"
#include "host/util/memory.h"
#include "shared/base/compiler.h"

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>

/* What an interrupted call holds in rax. The kernel turns these into a new call, or into EINTR. */
enum {
	RESTART_FIRST = -512,
	RESTART_UNLESS_HANDLED = -514,
	RESTART_LAST = -516
};

enum {
	SYSCALL_BYTES = 2,
	DIRECTION_FLAG = 1 << 10,
	CONTEXT_HAS_XSTATE_AND_SS = 7,
	XSAVE_LEAF = 0xD,
	XSAVE_ALIGNMENT = 64,
	XSAVE_LEGACY_FEATURES = 3,
	MAX_XSAVE_BYTES = MAX_SIGNAL_FRAME / 2
};

struct saved_registers {
	struct user_regs_struct general;
	size_t xsave_size;
	uint8_t xsave[MAX_XSAVE_BYTES];
};

/* mov $15, %rax; syscall */
const uint8_t signal_return_code[] = { 0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05 };
const size_t signal_return_code_size = sizeof signal_return_code;

static bool write_general(pid_t tid, const struct user_regs_struct *registers)
{
	return register_set_write(tid, NT_PRSTATUS, registers, sizeof *registers);
}

static struct thread_call call_in(const struct user_regs_struct *registers)
{
	return (struct thread_call){ (long)registers->orig_rax,
		                     { registers->rdi, registers->rsi, registers->rdx,
		                       registers->r10, registers->r8, registers->r9 },
		                     registers->rsp,
		                     registers->rip };
}

bool thread_read_call(pid_t tid, struct thread_call *call)
{
	struct user_regs_struct registers;

	if (!register_set_read(tid, NT_PRSTATUS, &registers, sizeof registers))
		return false;
	*call = call_in(&registers);
	return true;
}

bool thread_state_read(struct thread_state *state, const struct thread_call *seen)
{
	struct saved_registers *saved = state->saved = xcalloc(1, sizeof *saved);
	struct user_regs_struct *general = &saved->general;

	(void)seen;
	if (register_set_read(state->tid, NT_PRSTATUS, general, sizeof *general) != sizeof *general)
		return false;
	state->call = call_in(general);
	if (state->call.number >= 0 && state->call.number != SYS_close &&
	    (long)general->rax == -EINTR) {
		general->rax = (uint64_t)RESTART_UNLESS_HANDLED;
		write_general(state->tid, general);
	}
	if (state->call.number < 0)
		state->activity = THREAD_COMPUTES;
	else if ((long)general->rax <= RESTART_FIRST && (long)general->rax >= RESTART_LAST)
		state->activity = THREAD_WAITS;
	else
		state->activity = THREAD_LEAVES_CALL;
	saved->xsave_size =
		register_set_read(state->tid, NT_X86_XSTATE, saved->xsave, sizeof saved->xsave);
	return saved->xsave_size && saved->xsave_size < sizeof saved->xsave;
}

/* The kernel refuses an area with room for features that this thread has never asked for. */
static uint32_t xsave_size_for(uint64_t features)
{
	uint32_t end = offsetof(struct _xstate, ymmh);

	for (unsigned feature = 2; feature < 64; feature++) {
		unsigned size = 0;
		unsigned offset = 0;
		unsigned unused;

		if (features >> feature & 1)
			__get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused);
		end = MAX(end, offset + size);
	}
	return end;
}

static void put_vectors(uint8_t *area, const struct saved_registers *saved, uint64_t features,
                        uint32_t size)
{
	const struct _fpx_sw_bytes description = {
		FP_XSTATE_MAGIC1, size + FP_XSTATE_MAGIC2_SIZE, features, size, { 0 }
	};
	const uint32_t end_mark = FP_XSTATE_MAGIC2;

	memcpy(area, saved->xsave, size);
	memcpy(area + sizeof(struct _fpstate) - sizeof description, &description,
	       sizeof description);
	memcpy(area + size, &end_mark, sizeof end_mark);
}

static mcontext_t machine_context(const struct thread_state *state)
{
	const struct user_regs_struct *from = &state->saved->general;
	bool repeats = state->activity == THREAD_WAITS;
	const uint64_t values[NGREG] = {
		[REG_R8] = from->r8,
		[REG_R9] = from->r9,
		[REG_R10] = from->r10,
		[REG_R11] = from->r11,
		[REG_R12] = from->r12,
		[REG_R13] = from->r13,
		[REG_R14] = from->r14,
		[REG_R15] = from->r15,
		[REG_RDI] = from->rdi,
		[REG_RSI] = from->rsi,
		[REG_RBP] = from->rbp,
		[REG_RBX] = from->rbx,
		[REG_RDX] = from->rdx,
		[REG_RAX] = repeats ? from->orig_rax : from->rax,
		[REG_RCX] = from->rcx,
		[REG_RSP] = from->rsp,
		[REG_RIP] = repeats ? from->rip - SYSCALL_BYTES : from->rip,
		[REG_EFL] = from->eflags,
		[REG_CSGSFS] = from->cs | from->ss << 48,
	};
	mcontext_t context = { 0 };

	memcpy(context.gregs, values, sizeof values);
	return context;
}

/*   [ return address ][ ucontext_t ][ padding ][ XSAVE area ]  */
void thread_state_build_frame(const struct thread_state *state, uint64_t top,
                              struct signal_frame *frame)
{
	/* The kernel passes over the zeroes that stand for the alternate signal stack. */
	ucontext_t context = { .uc_flags = CONTEXT_HAS_XSTATE_AND_SS,
		               .uc_mcontext = machine_context(state) };
	uint64_t features;

	memcpy(&features, state->saved->xsave + offsetof(struct _xstate, xstate_hdr),
	       sizeof features);
	features |= XSAVE_LEGACY_FEATURES;
	uint32_t size = xsave_size_for(features);
	uint64_t vectors = ROUND_DOWN(top - size - FP_XSTATE_MAGIC2_SIZE, XSAVE_ALIGNMENT);

	frame->sp = ROUND_DOWN(vectors - sizeof context, XSAVE_ALIGNMENT);
	frame->address = frame->sp - sizeof frame->signal_return;
	frame->size = top - frame->address;
	context.uc_mcontext.fpregs = (fpregset_t)vectors;
	memcpy(&context.uc_sigmask, &frame->signal_mask, sizeof frame->signal_mask);
	memcpy(mempcpy(frame->bytes, &frame->signal_return, sizeof frame->signal_return), &context,
	       sizeof context);
	put_vectors(frame->bytes + (vectors - frame->address), state->saved, features, size);
}

bool thread_state_call(const struct thread_state *state, const struct signal_frame *frame,
                       uint64_t function, const uint64_t arguments[2])
{
	struct user_regs_struct registers = state->saved->general;

	registers.rip = function;
	registers.rdi = arguments[0];
	registers.rsi = arguments[1];
	registers.rsp = frame->address;
	registers.orig_rax = UINT64_MAX;
	registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
	return write_general(state->tid, &registers);
}

bool thread_skip_to_frame(pid_t tid, const struct signal_frame *frame)
{
	struct user_regs_struct registers;

	if (!register_set_read(tid, NT_PRSTATUS, &registers, sizeof registers))
		return false;
	registers.rip = frame->signal_return;
	registers.rsp = frame->sp;
	registers.orig_rax = UINT64_MAX;
	return write_general(tid, &registers);
}

bool thread_state_resume_wait(const struct thread_state *state)
{
	const struct saved_registers *saved = state->saved;

	return register_set_write(state->tid, NT_X86_XSTATE, saved->xsave, saved->xsave_size) &&
	       write_general(state->tid, &saved->general);
}
