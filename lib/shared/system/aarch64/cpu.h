/* AArch64. Include cpu.h; x86_64/cpu.h explains the names. */
#pragma once

#include "shared/system/aarch64/branches.h"
#include "shared/system/cpu_common.h"

#include <sys/auxv.h>
#include <unistd.h>

#define CPU_NAME "AArch64"
/* One build serves kernels with pages of 4, 16 and 64 KiB. */
#define PAGE_BYTES ((size_t)getpagesize())
#define LEGACY_SYSCALL(name) (-2)

enum {
	LARGEST_PAGE_BYTES = 64 << 10,
	ADDRESS_BITS = 48, /* a kernel with more gives them only to a program that asks */
	RED_ZONE = 0,
	CPU_MALLOC_STACK_BYTES = 448,
	CPU_LONGEST_INSTRUCTION = 4,
	CPU_ELF_MACHINE = EM_AARCH64,
	CPU_COPY_RELOCATION = R_AARCH64_COPY,
	CPU_MAP_LOW = 0, /* there is no such flag, and no need of one */
	CPU_TLS_IS_ABOVE = true,
	CPU_RESULT_REPLACES_ARGUMENT = true,
	SYSCALL_INSTRUCTION_BYTES = 4
};

enum {
	FIRST_CALLEE_SAVED = 19,
	REGISTER_FP = 29,
	REGISTER_RETURN = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT
};

static inline bool cpu_is_callee_saved(unsigned number)
{
	return number >= FIRST_CALLEE_SAVED && number <= REGISTER_FP;
}

/* xpaclri removes the signature, and does nothing where there is no pointer authentication. */
static inline uintptr_t cpu_return_address(uintptr_t saved)
{
	register uintptr_t link __asm__("x30") = saved;

	__asm__("hint #7" : "+r"(link));
	return link;
}

/* The frame record may lie anywhere in its frame, so it does not tell the caller's sp. */
#define CALL_SITE()                                                                                \
	((struct call_site){ (uintptr_t)__builtin_return_address(0), (uintptr_t)SP_ON_ENTRY(),     \
	                     *(uintptr_t *)__builtin_frame_address(0) })
#ifdef __clang__
#define SP_ON_ENTRY __builtin_sponentry
#else
#define SP_ON_ENTRY __builtin_dwarf_cfa
#endif

/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them */
static inline __attribute__((always_inline)) void cpu_capture(uintptr_t registers[REGISTER_COUNT])
{
	__asm__ volatile("stp x19, x20, [%1, #152]; stp x21, x22, [%1, #168];"
	                 "stp x23, x24, [%1, #184]; stp x25, x26, [%1, #200];"
	                 "stp x27, x28, [%1, #216]; stp x29, x30, [%1, #232];"
	                 "mov x16, sp; adr x17, .; stp x16, x17, [%1, #248]"
	                 : "+m"(*(uintptr_t(*)[REGISTER_COUNT])registers)
	                 : "r"(registers)
	                 : "x16", "x17", "memory");
}

static inline struct call_site cpu_interrupted(const ucontext_t *context)
{
	const mcontext_t *saved = &context->uc_mcontext;

	return (struct call_site){ saved->pc, saved->sp, saved->regs[REGISTER_FP] };
}

static inline uintptr_t cpu_interrupted_link(const ucontext_t *context)
{
	return context->uc_mcontext.regs[REGISTER_RETURN];
}

static inline void cpu_interrupted_registers(const ucontext_t *context,
                                             uintptr_t registers[REGISTER_COUNT])
{
	__builtin_memcpy(registers, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
	registers[REGISTER_SP] = context->uc_mcontext.sp;
	registers[REGISTER_PC] = context->uc_mcontext.pc;
}

static inline void cpu_set_pc(ucontext_t *context, uintptr_t pc)
{
	context->uc_mcontext.pc = pc;
}

static inline struct instruction_site cpu_site_at_entry(const void *function,
                                                        struct call_site caller)
{
	return (struct instruction_site){ { (uintptr_t)function + 1, caller.sp, caller.fp },
		                          caller.pc };
}

static inline const ucontext_t *cpu_signal_context_at(uintptr_t sp)
{
	return (const ucontext_t *)(sp + sizeof(siginfo_t));
}

static inline void cpu_signal_slots(const ucontext_t *context, const uintptr_t **pc,
                                    const uintptr_t **sp, const uintptr_t **fp)
{
	*pc = (const uintptr_t *)&context->uc_mcontext.pc;
	*sp = (const uintptr_t *)&context->uc_mcontext.sp;
	*fp = (const uintptr_t *)&context->uc_mcontext.regs[REGISTER_FP];
}

/* The vDSO's routine has no unwind tables, so it is known by its code. */
bool cpu_is_signal_return(uintptr_t pc);

enum {
	SAVED_INTEGERS = REGISTER_PC,
	SAVED_WORDS = REGISTER_COUNT + 2 * 32,
	/* The low halves of v8 to v15 are callee-saved, and compilers park integers in them. */
	FIRST_PRESERVED_VECTOR = REGISTER_COUNT + 2 * 8,
	LAST_PRESERVED_VECTOR = REGISTER_COUNT + 2 * 15
};

void cpu_saved_words(const ucontext_t *context, uintptr_t words[SAVED_WORDS]);
void cpu_capture_vectors(uintptr_t words[SAVED_WORDS]);
void cpu_forget_scratch(uintptr_t words[SAVED_WORDS]);
/* Those of SVE. `context` must be the kernel's own, not a copy. */
uintptr_t cpu_vectors_start(const ucontext_t *context);
uintptr_t cpu_vectors_end(const ucontext_t *context);
bool cpu_fault_was_write(const ucontext_t *context);

/* The number is always known. The first argument of a call that has returned is not. */
enum call_stage cpu_interrupted_call(const ucontext_t *context, struct system_call *call);

static inline void cpu_set_call_result(ucontext_t *context, const struct system_call *call,
                                       long result)
{
	context->uc_mcontext.pc = call->pc;
	context->uc_mcontext.regs[0] = (uintptr_t)result;
}

static inline void cpu_repeat_call(ucontext_t *context, const struct system_call *call)
{
	context->uc_mcontext.pc = call->pc - SYSCALL_INSTRUCTION_BYTES;
	context->uc_mcontext.regs[0] = call->arguments[0];
}

static inline int cpu_frames_to_call_number(const struct system_call *call)
{
	(void)call;
	return 0;
}

static inline void cpu_abandon_handler(void)
{
}

_Noreturn void cpu_jump_to_call(const ucontext_t *context, long number);

/* A jump and a call leave the same registers, and either returns to the link register. */
static inline struct call_site cpu_site_of_bad_jump(struct call_site site, uintptr_t link)
{
	return (struct call_site){ cpu_return_address(link), site.sp, site.fp };
}

/* The kernel gives the address, but without its top byte. */
static inline bool cpu_fault_hides_address(const siginfo_t *info)
{
	return info->si_code > 0 && (uintptr_t)info->si_addr >> ADDRESS_BITS;
}

static inline bool cpu_relocation_stores_address(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	return !relocation->r_addend && (type == R_AARCH64_JUMP_SLOT ||
	                                 type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64);
}

/* As glibc calls it: bit 62 says that a structure with all capabilities follows. */
static inline void *cpu_call_resolver(const void *resolver)
{
	const uint64_t all[3] = { sizeof all, getauxval(AT_HWCAP), getauxval(AT_HWCAP2) };

	return ((void *(*)(uint64_t, const void *))resolver)(all[1] | (uint64_t)1 << 62, all);
}

static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	/* The kernel changes x8 when it restarts a call. */
	__asm__ volatile("svc #0"
	                 : "+r"(x0), "+r"(x8)
	                 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
	                 : "memory");
	return x0;
}

static inline uint64_t cpu_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
}

static inline void cpu_prefetch_for_write(const void *address)
{
	__builtin_prefetch(address, 1);
}

static inline void cpu_load_fence(void)
{
	__asm__ volatile("isb" : : : "memory");
}

/* The counter may tick only every 40 ns, in which a block can pass from one thread to another. */
#define CPU_TICKS_ORDER_THREADS false
#define CPU_RSEQ_SIGNATURE 0xD428BC00
#define CPU_CLOCK_SOURCE "arch_sys_counter"

static inline uintptr_t cpu_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* chkfeat clears the bit of the guarded control stack, and does nothing on older processors. */
static inline bool cpu_has_shadow_stack(void)
{
	register uintptr_t features __asm__("x16") = 1;

	__asm__ volatile("hint #40" : "+r"(features));
	return !features;
}

/* With a guarded control stack and landing pads, neither ret nor br may lead to the call. */
static inline bool cpu_can_jump_to_call(void)
{
	return !cpu_has_shadow_stack();
}

static inline bool cpu_checks_memory_tags(void)
{
	const unsigned long has_tagging = 1 << 18;
	const long get_tag_control = 56;
	const long checks = 3 << 1; /* at once, or later */

	return getauxval(AT_HWCAP2) & has_tagging &&
	       cpu_syscall(SYS_prctl, get_tag_control, 0, 0, 0, 0, 0) & checks;
}

/* A coroutine's stack ends as a thread's does, but only clone goes on with `mov x8, #SYS_exit`. */
static inline bool cpu_may_end_thread(const uint8_t *pc)
{
	return *(const uint32_t *)pc == (0xD2800008U | SYS_exit << 5);
}

/* It has unwind tables, so a walk from `function` goes on into the caller's stack. */
void cpu_call_on_stack(void *top, void (*function)(void *), void *argument);

/* hint #34 is `bti c`, and such a landing pad takes a jump through x16 too. */
#define CPU_FORWARDING_STUB(name, prepare)                                                         \
	__asm__(".pushsection .text; .balign 4; .globl " #name "; .type " #name                    \
	        ", %function;" #name ": .cfi_startproc; hint #34; stp x29, x30, [sp, #-48]!;"      \
	        ".cfi_def_cfa_offset 48; .cfi_offset 29, -48; .cfi_offset 30, -40; mov x29, sp;"   \
	        "stp x0, x1, [sp, #16]; str x2, [sp, #32]; bl " #prepare "; mov x16, x0;"          \
	        "ldp x0, x1, [sp, #16]; ldr x2, [sp, #32]; ldp x29, x30, [sp], #48;"               \
	        ".cfi_def_cfa_offset 0; .cfi_restore 29; .cfi_restore 30;"                         \
	        "br x16; .cfi_endproc; .size " #name ", . - " #name "; .popsection")

#define CPU_SIGNAL_RETURN(name)                                                                    \
	__asm__(".pushsection .text; .balign 4; nop; .hidden " #name "; .globl " #name "; " #name  \
	        ": mov x8, #139; svc #0; .popsection")
