/* Assembly without unwind tables, which keeps to no convention. Each routine is given a block. */
#include "../excess.h"

/* The routine must give 42. */
#define ROUTINE(name, text)                                                                        \
	long name(long *block);                                                                    \
	__asm__(".text; .p2align 15; " #name ": " text);                                           \
	STEP(name)                                                                                 \
	{                                                                                          \
		long *block = calloc(4, sizeof *block);                                            \
                                                                                                   \
		for (int round = 0; round < 3; round++)                                            \
			CHECK(name(block) == 42);                                                  \
		free(block);                                                                       \
	}

/* Against a zero byte a test's comparison would set the carry flag, so these keep it clear. */
ROUTINE(returns_carry, "mov $42, %eax; call 1f; adc $0, %eax; ret;"
                       "1: clc; movq $0, (%rdi); ret")
ROUTINE(returns_carry_from_indirect_call,
        "mov $42, %eax; lea 1f(%rip), %rdx; call *%rdx; adc $0, %eax; ret;"
        "1: clc; movq $0, (%rdi); ret")
ROUTINE(returns_carry_twice, "mov $42, %eax; call 1f; adc $0, %eax; ret;"
                             "1: call 2f; movq $0, (%rdi); ret; 2: clc; movq $0, (%rdi); ret")
ROUTINE(reads_returned_carry_late,
        "mov $42, %eax; call 1f; .rept 20; mov %rax, %rdx; .endr; adc $0, %eax; ret;"
        "1: clc; movq $0, (%rdi); ret")
ROUTINE(passes_carry, "mov $42, %eax; clc; movq $0, (%rdi); call 1f; ret;"
                      "1: movq $0, 8(%rdi); adc $0, %eax; ret")
ROUTINE(passes_carry_to_indirect_call,
        "mov $42, %eax; lea 1f(%rip), %rdx; clc; movq $0, (%rdi); call *%rdx; ret;"
        "1: adc $0, %eax; ret")
ROUTINE(keeps_carry_across_indirect_jump,
        "mov $42, %eax; lea 1f(%rip), %rdx; clc; movq $0, (%rdi); jmp *%rdx;"
        "1: adc $0, %eax; ret")

#define FILL_RED_ZONE "mov $-16, %rcx; 8: movq $2, (%rsp,%rcx,8); inc %rcx; jnz 8b;"
#define SUM_RED_ZONE                                                                               \
	"mov $10, %eax; mov $-16, %rcx; 9: add (%rsp,%rcx,8), %rax; inc %rcx; jnz 9b; ret"

ROUTINE(red_zone_across_indirect_jump,
        FILL_RED_ZONE "lea 1f(%rip), %rdx; jmp *%rdx; 1:" SUM_RED_ZONE)
/* Compilers make this of a computed goto through a static variable. */
ROUTINE(red_zone_across_jump_through_global,
        ".lcomm label, 8;" FILL_RED_ZONE
        "lea 1f(%rip), %rdx; mov %rdx, label(%rip); jmp *label(%rip); 1:" SUM_RED_ZONE)
ROUTINE(red_zone_across_system_call, FILL_RED_ZONE "mov $39, %eax; syscall;" SUM_RED_ZONE)

ROUTINE(data_in_text, "movzbl 1f(%rip), %eax; jmp 2f; 1: .byte 40, 0x0F, 0xFF, 0xE8;"
                      "2: add $2, %eax; ret")
ROUTINE(data_after_call, "call 1f; .byte 42, 0x06, 0x48, 0xB8; ret;"
                         "1: pop %rdx; movzbl (%rdx), %eax; add $4, %rdx; push %rdx; ret")
ROUTINE(jumps_into_instruction, "movq $41, (%rdi); xor %eax, %eax; test %rdi, %rdi; jnz 1f + 1;"
                                "1: lock incq (%rdi); mov (%rdi), %rax; ret")
ROUTINE(counts_in_rcx, "xor %eax, %eax; mov $21, %ecx; 1: add $2, %eax; mov %rax, (%rdi); loop 1b;"
                       "jrcxz 2f; ud2; 2: inc %ecx; jrcxz 3f; ret; 3: ud2")
ROUTINE(pops_arguments, "push $40; push $2; call 1f; ret;"
                        "1: mov 8(%rsp), %rax; add 16(%rsp), %rax; ret $16")
ROUTINE(returns_elsewhere, "call 1f; ud2; 1: lea 2f(%rip), %rax; mov %rax, (%rsp); ret;"
                           "2: mov $42, %eax; ret")
/* The jump's target and the call's return address are two bytes apart, and both are looked up. */
ROUTINE(jumps_to_a_short_call, "lea 1f(%rip), %rdx; lea 2f(%rip), %rsi; clc; jmp *%rdx;"
                               "1: call *%rsi; adc $0, %eax; ret; 2: mov $42, %eax; clc; ret")
ROUTINE(calls_just_before_a_return_address,
        "lea 1f(%rip), %rdx; call *%rdx; lea 2f(%rip), %rax; push %rax; ret;"
        "1: ret; 2: mov $42, %eax; ret")
/* Their return addresses differ only in their high bits. */
ROUTINE(calls_from_like_addresses,
        "xor %eax, %eax; mov $21000, %ecx; jmp 1f; 3: ret;"
        ".p2align 19; 1: call 3b; add $5, %eax; jmp 2f;"
        ".p2align 19; 2: call 3b; sub $3, %eax; dec %ecx; jnz 1b; sub $42000 - 42, %eax; ret")
/* So do these targets, of which two are jumped to with the carry flag set. */
ROUTINE(branches_to_like_addresses,
        "xor %eax, %eax; mov $21000, %ecx; lea 1f(%rip), %rdx; lea 2f(%rip), %rsi;"
        "lea 3f(%rip), %r8; stc; jmp *%rdx;"
        ".p2align 16; 1: adc $4, %eax; call *%r8; stc; jmp *%rsi;"
        ".p2align 16; 3: dec %eax; ret;"
        ".p2align 16; 2: sbb $1, %eax; dec %ecx; jz 4f; stc; jmp *%rdx;"
        "4: sub $42000 - 42, %eax; ret")
