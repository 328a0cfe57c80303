#include "guest/access/aarch64/resume.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <string.h>

/* The records that follow the general registers. One of zeroes ends them. */
static void describe_vectors(const struct gate_frame *frame, mcontext_t *machine)
{
	struct fpsimd_context *fixed = (struct fpsimd_context *)machine->__reserved;
	struct sve_context *scalable = (struct sve_context *)(fixed + 1);
	size_t length = gate_keeps_sve ? gate_vector_length() : sizeof *fixed->vregs;
	size_t size = SVE_SIG_REGS_SIZE(length / SVE_VQ_BYTES);
	uintptr_t control;

	__asm__("mrs %0, fpcr" : "=r"(control));
	*fixed = (struct fpsimd_context){ { FPSIMD_MAGIC, sizeof *fixed },
		                          .fpsr = (uint32_t)frame->float_status,
		                          .fpcr = (uint32_t)control };
	for (size_t i = 0; i < COUNT_OF(fixed->vregs); i++)
		memcpy(&fixed->vregs[i], frame->vectors + i * length, sizeof *fixed->vregs);
	/* No processor has vectors so long that they would not fit. */
	if (!gate_keeps_sve ||
	    size + sizeof *fixed + 2 * sizeof *scalable > sizeof machine->__reserved)
		return;
	*scalable = (struct sve_context){ { SVE_MAGIC, (uint32_t)ROUND_UP(sizeof *scalable + size,
		                                                          sizeof *scalable) },
		                          .vl = (uint16_t)length };
	memcpy(scalable + 1, frame->vectors, size);
}

void resume_at(const struct gate_frame *frame, const void *pc)
{
	struct {
		siginfo_t info;
		ucontext_t context;
	} made_up = { 0 };
	mcontext_t *machine = &made_up.context.uc_mcontext;

	for (unsigned i = 0; i < COUNT_OF(machine->regs); i++)
		machine->regs[i] = gate_frame_register(frame, i);
	machine->sp = (uintptr_t)(frame + 1);
	machine->pc = (uintptr_t)pc;
	machine->pstate = frame->flags;
	describe_vectors(frame, machine);
	kernel_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, &made_up.context.uc_sigmask,
	            sizeof(uint64_t));
	kernel_call(SYS_sigaltstack, 0, &made_up.context.uc_stack);
	__asm__ volatile("mov sp, %0; mov x8, %1; svc #0"
	                 :
	                 : "r"(&made_up), "i"(SYS_rt_sigreturn)
	                 : "memory");
	__builtin_unreachable();
}
