/* The registers of a running thread, and those that the kernel saves for a signal handler. */
#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <string.h>

#define SVC_0 0xD4000001U
#define MOV_X8_SIGRETURN (0xD2800008U | SYS_rt_sigreturn << 5)

/* The exception syndrome of a data abort. */
enum {
	SYNDROME_IS_WRITE = 1 << 6,
	SYNDROME_IS_CACHE_OPERATION = 1 << 8
};

/* Records follow the general registers, and may go on beyond the space that the type reserves. */
static const struct _aarch64_ctx *find_record(const ucontext_t *context, uint32_t magic)
{
	const struct _aarch64_ctx *record = (const void *)context->uc_mcontext.__reserved;

	while (record->magic && record->magic != magic)
		record = record->magic == EXTRA_MAGIC
		                 ? (const void *)((const struct extra_context *)record)->datap
		                 : (const void *)((const char *)record + record->size);
	return record->magic ? record : NULL;
}

void cpu_saved_words(const ucontext_t *context, uintptr_t words[SAVED_WORDS])
{
	const struct fpsimd_context *vectors = (const void *)find_record(context, FPSIMD_MAGIC);

	cpu_interrupted_registers(context, words);
	if (vectors)
		memcpy(words + REGISTER_COUNT, vectors->vregs, sizeof vectors->vregs);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them */
void cpu_capture_vectors(uintptr_t words[SAVED_WORDS])
{
	__asm__ volatile("str d8, [%0]; str d9, [%0, #16]; str d10, [%0, #32]; str d11, [%0, #48];"
	                 "str d12, [%0, #64]; str d13, [%0, #80]; str d14, [%0, #96];"
	                 "str d15, [%0, #112]"
	                 :
	                 : "r"(words + FIRST_PRESERVED_VECTOR)
	                 : "memory");
}

void cpu_forget_scratch(uintptr_t words[SAVED_WORDS])
{
	for (unsigned i = 0; i < SAVED_WORDS; i++) {
		bool is_preserved_vector = i >= FIRST_PRESERVED_VECTOR &&
		                           i <= LAST_PRESERVED_VECTOR &&
		                           (i - FIRST_PRESERVED_VECTOR) % 2 == 0;

		if (!cpu_is_callee_saved(i) && i != REGISTER_SP && !is_preserved_vector)
			words[i] = 0;
	}
}

uintptr_t cpu_vectors_start(const ucontext_t *context)
{
	return (uintptr_t)find_record(context, SVE_MAGIC);
}

uintptr_t cpu_vectors_end(const ucontext_t *context)
{
	const struct _aarch64_ctx *record = find_record(context, SVE_MAGIC);

	return record ? (uintptr_t)record + record->size : 0;
}

bool cpu_fault_was_write(const ucontext_t *context)
{
	const struct esr_context *fault = (const void *)find_record(context, ESR_MAGIC);

	return fault && (fault->esr & (SYNDROME_IS_WRITE | SYNDROME_IS_CACHE_OPERATION)) ==
	                        SYNDROME_IS_WRITE;
}

/* After a bad jump or a bad step of the unwinder, `pc` may be anything. */
static bool is_at(uintptr_t pc, uint32_t instruction)
{
	return pc % sizeof instruction == 0 &&
	       kernel_page_is_readable(ROUND_DOWN(pc, SMALLEST_PAGE_BYTES)) &&
	       *(const uint32_t *)pc == instruction;
}

bool cpu_is_signal_return(uintptr_t pc)
{
	return is_at(pc, MOV_X8_SIGRETURN) && is_at(pc + sizeof(uint32_t), SVC_0);
}

enum call_stage cpu_interrupted_call(const ucontext_t *context, struct system_call *call)
{
	const mcontext_t *saved = &context->uc_mcontext;
	bool has_returned = is_at(saved->pc - SYSCALL_INSTRUCTION_BYTES, SVC_0);

	*call = (struct system_call){ .number = -1, .sp = saved->sp, .pc = saved->pc };
	if (!has_returned && !is_at(saved->pc, SVC_0))
		return CALL_NONE;
	call->number = (int)saved->regs[8];
	call->result = (long)saved->regs[0];
	memcpy(call->arguments, saved->regs, sizeof call->arguments);
	if (!has_returned)
		call->pc += SYSCALL_INSTRUCTION_BYTES;
	return has_returned ? CALL_RETURNED : CALL_TO_REPEAT;
}

/*
 * Only x0 is free, since the call's result replaces it. It carries both the target and the number,
 * because the context may be overwritten once sp has moved. Unlike br, ret needs no landing pad.
 */
void cpu_jump_to_call(const ucontext_t *context, long number)
{
	const mcontext_t *saved = &context->uc_mcontext;
	register uintptr_t target __asm__("x0");
	register const void *integers __asm__("x8");
	register const void *vectors __asm__("x1");
	const struct _aarch64_ctx *record = find_record(context, FPSIMD_MAGIC);

	target = (saved->pc - SYSCALL_INSTRUCTION_BYTES) | (uintptr_t)number << ADDRESS_BITS;
	integers = saved->regs;
	vectors = record;
	__asm__ volatile("ldp w2, w3, [x1, #8]; msr fpsr, x2; msr fpcr, x3;"
	                 ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,"
	                 "25,26,27,28,29,30,31\n ldr q\\n, [x1, #16 + 16 * \\n]\n .endr\n"
	                 "ldr x2, [x8, #264]; msr nzcv, x2;"
	                 ".irp n, 1,2,3,4,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
	                 "26,27,28,29,30\n ldr x\\n, [x8, #8 * \\n]\n .endr\n"
	                 "ldr x8, [x8, #248]; mov sp, x8; lsr x8, x0, #48; ubfx x0, x0, #0, #48;"
	                 "ret x0"
	                 :
	                 : "r"(target), "r"(vectors), "r"(integers)
	                 : "memory");
	__builtin_unreachable();
}

__asm__(".pushsection .text; .balign 4; .globl cpu_call_on_stack; .hidden cpu_call_on_stack;"
        ".type cpu_call_on_stack, %function; cpu_call_on_stack: .cfi_startproc; hint #34;"
        "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 29, -16;"
        ".cfi_offset 30, -8; mov x29, sp; .cfi_def_cfa_register 29;"
        "mov sp, x0; mov x0, x2; blr x1; mov sp, x29; ldp x29, x30, [sp], #16;"
        ".cfi_def_cfa 31, 0; .cfi_restore 29; .cfi_restore 30; ret; .cfi_endproc;"
        ".size cpu_call_on_stack, . - cpu_call_on_stack; .popsection");
