/* x86-64. Include cpu.h. */
#pragma once

#include "shared/system/cpu_common.h"

#define CPU_NAME "x86-64"
/* No constant on other processors. Where one is needed, take the smallest or the largest. */
#define PAGE_BYTES ((size_t)SMALLEST_PAGE_BYTES)
/* For tables: a call that newer processors lack, and which there gets a number that none has. */
#define LEGACY_SYSCALL(name) SYS_##name

enum {
	LARGEST_PAGE_BYTES = SMALLEST_PAGE_BYTES,
	ADDRESS_BITS = 47,
	RED_ZONE = 128,               /* below the stack pointer, yet in use */
	CPU_MALLOC_STACK_BYTES = 256, /* that a small request takes, in our frames and glibc's */
	CPU_LONGEST_INSTRUCTION = 15,
	CPU_ELF_MACHINE = EM_X86_64,
	CPU_COPY_RELOCATION = R_X86_64_COPY,
	CPU_MAP_LOW = MAP_32BIT, /* for mmap: within 2 GiB of a program at a fixed address */
	/* Static TLS lies on one side of the thread pointer, and libc's descriptor on the other. */
	CPU_TLS_IS_ABOVE = false,
	/* Whether a system call's result takes the register of its first argument. */
	CPU_RESULT_REPLACES_ARGUMENT = false,
	SYSCALL_INSTRUCTION_BYTES = 2
};

/* DWARF's numbers. */
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT,
	REGISTER_RETURN = REGISTER_PC /* the column of the unwind tables for the return address */
};

static inline bool cpu_is_callee_saved(unsigned number)
{
	return number == 3 || number == REGISTER_FP || (number >= 12 && number <= 15);
}

enum {
	LONGEST_CALL = 7 /* without prefixes */
};

/* From the form in which a frame keeps it. */
static inline uintptr_t cpu_return_address(uintptr_t saved)
{
	return saved;
}

static inline struct branch cpu_branch_ending_at(const uint8_t *end, bool is_slot)
{
	int32_t distance;

	__builtin_memcpy(&distance, end - sizeof distance, sizeof distance);
	return (struct branch){ (uintptr_t)(end + distance), is_slot };
}

/* The call that returns to `pc`. */
static inline struct branch cpu_call_before(const uint8_t *pc)
{
	bool is_slot = pc[-6] == 0xFF && pc[-5] == 0x15;

	return is_slot || pc[-5] == 0xE8 ? cpu_branch_ending_at(pc, is_slot) : (struct branch){ 0 };
}

/* For a function that only jumps on, at most after dropping its second argument. */
static inline struct branch cpu_forwarding_jump(const uint8_t *code)
{
	code += code[0] == 0xF3 && code[1] == 0x0F && code[2] == 0x1E ? 4 : 0; /* endbr64 */
	code += code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xD6 ? 3 : 0; /* mov %rdx, %rsi */
	code += code[0] == 0xF2;                                               /* bnd */
	if (code[0] == 0xFF && code[1] == 0x25)
		return cpu_branch_ending_at(code + 6, true);
	return code[0] == 0xE9 ? cpu_branch_ending_at(code + 5, false) : (struct branch){ 0 };
}

/* Whether the bytes before `pc` can be read as a call, direct or indirect. */
static inline bool cpu_follows_call(const uint8_t *pc)
{
	for (int length = 2; length <= LONGEST_CALL; length++)
		if (pc[-length] == 0xFF && (pc[1 - length] & 0x38) == 0x10)
			return true;
	return pc[-5] == 0xE8;
}

/* The caller of the function that uses this, as it will be on return. */
#define CALL_SITE()                                                                                \
	((struct call_site){ (uintptr_t)__builtin_return_address(0),                               \
	                     (uintptr_t)__builtin_frame_address(0) + 16,                           \
	                     *(uintptr_t *)__builtin_frame_address(0) })

/* The registers that matter at this point of the calling function. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them */
static inline __attribute__((always_inline)) void cpu_capture(uintptr_t registers[REGISTER_COUNT])
{
	__asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1);"
	                 "mov %%r12, 96(%1); mov %%r13, 104(%1); mov %%r14, 112(%1);"
	                 "mov %%r15, 120(%1); lea 0(%%rip), %%rax; mov %%rax, 128(%1)"
	                 : "+m"(*(uintptr_t(*)[REGISTER_COUNT])registers)
	                 : "D"(registers)
	                 : "rax", "memory");
}

/* `pc` is the interrupted instruction itself, not a return address. */
static inline struct call_site cpu_interrupted(const ucontext_t *context)
{
	const greg_t *saved = context->uc_mcontext.gregs;

	return (struct call_site){ (uintptr_t)saved[REG_RIP], (uintptr_t)saved[REG_RSP],
		                   (uintptr_t)saved[REG_RBP] };
}

/* The link register, in which a function without a frame has its return address. There is none. */
static inline uintptr_t cpu_interrupted_link(const ucontext_t *context)
{
	(void)context;
	return 0;
}

static inline void cpu_interrupted_registers(const ucontext_t *context,
                                             uintptr_t registers[REGISTER_COUNT])
{
	static const uint8_t places[REGISTER_COUNT] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
		                                        REG_RDI, REG_RBP, REG_RSP, REG_R8,  REG_R9,
		                                        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
		                                        REG_R15, REG_RIP };

	for (int number = 0; number < REGISTER_COUNT; number++)
		registers[number] = (uintptr_t)context->uc_mcontext.gregs[places[number]];
}

static inline void cpu_set_pc(ucontext_t *context, uintptr_t pc)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

/* For the unwinder: the thread at the first instruction of a function that `caller` has called. */
static inline struct instruction_site cpu_site_at_entry(const void *function,
                                                        struct call_site caller)
{
	return (struct instruction_site){ .frame = { (uintptr_t)function + 1,
		                                     caller.sp + RETURN_SLOT, caller.fp } };
}

/* `sp` is the stack pointer as the handler returns. */
static inline const ucontext_t *cpu_signal_context_at(uintptr_t sp)
{
	return (const ucontext_t *)sp;
}

/* Whether a handler returns to `pc`, which has no unwind tables. Here libc's routine has some. */
static inline bool cpu_is_signal_return(uintptr_t pc)
{
	(void)pc;
	return false;
}

static inline void cpu_signal_slots(const ucontext_t *context, const uintptr_t **pc,
                                    const uintptr_t **sp, const uintptr_t **fp)
{
	const uintptr_t *saved = (const uintptr_t *)context->uc_mcontext.gregs;

	*pc = &saved[REG_RIP];
	*sp = &saved[REG_RSP];
	*fp = &saved[REG_RBP];
}

enum {
	SAVED_INTEGERS = REG_RIP, /* they come first */
	SAVED_WORDS = SAVED_INTEGERS + 2 * 16
};

/* Every register that may hold a pointer. Compilers keep them in vector registers too. */
static inline void cpu_saved_words(const ucontext_t *context, uintptr_t words[SAVED_WORDS])
{
	__builtin_memcpy(words, context->uc_mcontext.gregs, REG_RIP * sizeof *words);
	if (context->uc_mcontext.fpregs)
		__builtin_memcpy(words + REG_RIP, context->uc_mcontext.fpregs->_xmm,
		                 (SAVED_WORDS - REG_RIP) * sizeof *words);
}

/* Adds the vector registers that a function must preserve to those from cpu_capture(): none. */
static inline void cpu_capture_vectors(const uintptr_t words[SAVED_WORDS])
{
	(void)words;
}

/* All vector registers at their full width, as the kernel saved them for a handler. */
static inline const struct _fpx_sw_bytes *cpu_extended_state(const ucontext_t *context)
{
	const struct _fpx_sw_bytes *state =
		(const struct _fpx_sw_bytes *)(context->uc_mcontext.fpregs + 1) - 1;

	return context->uc_mcontext.fpregs && state->magic1 == FP_XSTATE_MAGIC1 ? state : NULL;
}

static inline uintptr_t cpu_vectors_start(const ucontext_t *context)
{
	return (uintptr_t)context->uc_mcontext.fpregs;
}

static inline uintptr_t cpu_vectors_end(const ucontext_t *context)
{
	const struct _fpx_sw_bytes *state = cpu_extended_state(context);

	return cpu_vectors_start(context) + (state ? state->xstate_size : 0);
}

/* The call that a signal met. Once it has returned, only the code can tell its number; else -1. */
static inline enum call_stage cpu_interrupted_call(const ucontext_t *context,
                                                   struct system_call *call)
{
	const uintptr_t *saved = (const uintptr_t *)context->uc_mcontext.gregs;
	/* The syscall instruction leaves its return address in rcx, and the flags in r11. */
	const uint8_t *end = (const uint8_t *)saved[REG_RCX];
	uintptr_t distance = saved[REG_RCX] - saved[REG_RIP];

	*call = (struct system_call){ -1,
		                      (long)saved[REG_RAX],
		                      { saved[REG_RDI], saved[REG_RSI], saved[REG_RDX],
		                        saved[REG_R10], saved[REG_R8], saved[REG_R9] },
		                      saved[REG_RSP],
		                      saved[REG_RCX] };
	if ((distance && distance != SYSCALL_INSTRUCTION_BYTES) ||
	    saved[REG_R11] != saved[REG_EFL] || end[-2] != 0x0F || end[-1] != 0x05)
		return CALL_NONE;
	if (distance)
		call->number = call->result;
	else if (end[-7] == 0xB8 && !end[-4] && !end[-3]) /* mov $number, %eax */
		call->number = end[-6] | end[-5] << 8;
	else if (end[-4] == 0x31 && end[-3] == 0xC0) /* xor %eax, %eax */
		call->number = 0;
	else if (__builtin_memcmp(end - 7, "\x48\x8B\x44\x24", 4) == 0) /* mov N(%rsp), %rax */
		call->number = *(const long *)(call->sp + (uintptr_t)(int8_t)end[-3]);
	return distance ? CALL_TO_REPEAT : CALL_RETURNED;
}

/*
 * From 2.41 on, glibc makes the calls that can be cancelled in one routine, and its code does not
 * tell their number. That is the first stack argument of the routine's caller. Gives how many
 * frames lie below that word, or 0 for any other call.
 */
static inline int cpu_frames_to_call_number(const struct system_call *call)
{
	/* mov %r11, 8(%rsp); syscall */
	static const char routine_end[] = "\x4C\x89\x5C\x24\x08\x0F\x05";
	const size_t size = sizeof routine_end - 1;

	return __builtin_memcmp((const char *)call->pc - size, routine_end, size) == 0 ? 2 : 0;
}

/* These two take effect as the handler returns. */
static inline void cpu_set_call_result(ucontext_t *context, const struct system_call *call,
                                       long result)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->pc;
	context->uc_mcontext.gregs[REG_RAX] = result;
}

static inline void cpu_repeat_call(ucontext_t *context, const struct system_call *call)
{
	context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->pc - SYSCALL_INSTRUCTION_BYTES;
	context->uc_mcontext.gregs[REG_RAX] = call->number;
}

/*
 * Pops a shadow stack back to where the signal met the thread, as siglongjmp does. The entry that
 * the kernel pushed first is the only one with its top bit set. The caller must not return.
 */
static inline __attribute__((always_inline)) void cpu_abandon_handler(void)
{
	__asm__ volatile("xor %%eax, %%eax; rdsspq %%rax; test %%rax, %%rax; jz 2f;"
	                 "1: rdsspq %%rax; incsspq %0; cmpq $0, (%%rax); jns 1b; 2:"
	                 :
	                 : "r"(1L)
	                 : "rax", "cc", "memory");
}

static inline bool cpu_can_jump_to_call(void)
{
	return true;
}

/* Leaves a handler without sigreturn, and makes call `number` in place of the one that returned. */
static inline __attribute__((always_inline)) _Noreturn void
cpu_jump_to_call(const ucontext_t *context, long number)
{
	const struct _fpx_sw_bytes *state = cpu_extended_state(context);
	uint64_t features = state ? state->xstate_bv : 0;

	__asm__ volatile("test %%eax, %%eax; jz 1f; xrstor64 (%%rsi); jmp 2f; 1: fxrstor64 (%%rsi);"
	                 "2: mov %%rdi, %%rax; mov (%%rcx), %%r8; mov 8(%%rcx), %%r9;"
	                 "mov 16(%%rcx), %%r10; mov 32(%%rcx), %%r12; mov 40(%%rcx), %%r13;"
	                 "mov 48(%%rcx), %%r14; mov 56(%%rcx), %%r15; mov 64(%%rcx), %%rdi;"
	                 "mov 72(%%rcx), %%rsi; mov 80(%%rcx), %%rbp; mov 88(%%rcx), %%rbx;"
	                 "mov 96(%%rcx), %%rdx; mov 128(%%rcx), %%r11; sub $2, %%r11;"
	                 "mov 120(%%rcx), %%rsp; jmp *%%r11"
	                 :
	                 : "a"((uint32_t)features), "d"((uint32_t)(features >> 32)), "D"(number),
	                   "S"(context->uc_mcontext.fpregs), "c"(context->uc_mcontext.gregs)
	                 : "memory");
	__builtin_unreachable();
}

/* Clears those of the saved words that a function need not preserve for its caller. */
static inline void cpu_forget_scratch(uintptr_t words[SAVED_WORDS])
{
	for (int i = 0; i < SAVED_WORDS; i++)
		if ((i < REG_R12 || i > REG_R15) && i != REG_RBP && i != REG_RBX && i != REG_RSP)
			words[i] = 0;
}

/*
 * A call through a bad pointer faults before the callee has a frame. If the stack pointer shows
 * that a call has just been made, gives that call; else the site as it is, for the unwinder.
 */
static inline struct call_site cpu_site_of_bad_jump(struct call_site site, uintptr_t link)
{
	(void)link;
	if (site.sp % 16 == 8)
		return (struct call_site){ *(const uintptr_t *)site.sp, site.sp + 8, site.fp };
	return (struct call_site){ site.pc + 1, site.sp, site.fp };
}

/* Whether it was at a pointer outside the address space, which only the registers show. */
static inline bool cpu_fault_hides_address(const siginfo_t *info)
{
	return info->si_code == SI_KERNEL;
}

static inline bool cpu_fault_was_write(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_ERR] & 2;
}

/* Whether it stores just its symbol's address. */
static inline bool cpu_relocation_stores_address(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	return !relocation->r_addend &&
	       (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64);
}

/* The function that the resolver of an STT_GNU_IFUNC symbol chooses. */
static inline void *cpu_call_resolver(const void *resolver)
{
	return ((void *(*)(void))resolver)();
}

/* A system call that leaves errno alone and that no program can interpose. Gives -errno. */
static inline long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
	                 : "+a"(number)
	                 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
	                 : "rcx", "r11", "memory");
	return number;
}

/*
 * Read only after all earlier loads, so that an effect never bears an earlier time than its cause.
 */
static inline uint64_t cpu_ticks(void)
{
	uint32_t low;
	uint32_t high;

	__asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

static inline void cpu_prefetch_for_write(const void *address)
{
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
}

/* Keeps later loads behind cpu_ticks(). */
static inline void cpu_load_fence(void)
{
	__asm__ volatile("lfence" : : : "memory");
}

/* Whether an effect in one thread always bears a later tick than its cause in another. */
#define CPU_TICKS_ORDER_THREADS true
/* With which glibc registers its restartable sequences. */
#define CPU_RSEQ_SIGNATURE 0x53053053

/* The kernel's name for the clock behind cpu_ticks(). */
#define CPU_CLOCK_SOURCE "tsc"

static inline uintptr_t cpu_thread_pointer(void)
{
	uintptr_t pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* Where one of the linker's stubs leads, or the function itself if it is none. */
static inline void *cpu_follow_stub(const void *function)
{
	struct branch jump = cpu_forwarding_jump(function);

	return jump.is_slot ? *(void *const *)jump.address : (void *)function;
}

/* Without one, rdssp does nothing. */
static inline bool cpu_has_shadow_stack(void)
{
	uintptr_t pointer = 0;

	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer;
}

/* Whether memory may be read only through a pointer with the right tag. */
static inline bool cpu_checks_memory_tags(void)
{
	return false;
}

/* For a frame of libc's without a caller: whether it is clone's. Here makecontext leaves none. */
static inline bool cpu_may_end_thread(const uint8_t *pc)
{
	(void)pc;
	return true;
}

static inline void cpu_call_on_stack(void *top, void (*function)(void *), void *argument)
{
	__asm__ volatile("mov %%rsp, %%rbx; mov %%rsi, %%rsp; call *%%rdx; mov %%rbx, %%rsp"
	                 : "+D"(argument), "+S"(top), "+d"(function)
	                 :
	                 : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",
	                   "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
	                   "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

/*
 * Defines `name`, which calls `prepare` with its own first three arguments and then jumps to the
 * function that it returns. That function sees the original caller.
 */
#define CPU_FORWARDING_STUB(name, prepare)                                                         \
	__asm__(".pushsection .text; .globl " #name "; .type " #name ", @function;" #name          \
	        ": .cfi_startproc; endbr64; sub $24, %rsp; .cfi_adjust_cfa_offset 24;"             \
	        "mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp); call " #prepare ";"      \
	        "mov (%rsp), %rdi; mov 8(%rsp), %rsi; mov 16(%rsp), %rdx;"                         \
	        "add $24, %rsp; .cfi_adjust_cfa_offset -24;"                                       \
	        "jmp *%rax; .cfi_endproc; .size " #name ", . - " #name "; .popsection")

/* Defines `name`, to which a signal handler returns. */
#define CPU_SIGNAL_RETURN(name)                                                                    \
	__asm__(".pushsection .text; nop; .hidden " #name "; .globl " #name "; " #name             \
	        ": mov $15, %rax; syscall; .popsection")
