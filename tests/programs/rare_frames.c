/* Leaks below frames that are not "sp or fp plus n, with the return address on top". */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef void trampoline(void (*function)(void));

trampoline hangs_on_register, returns_from_afar;

#ifdef __x86_64__
__asm__(".text; .type hangs_on_register, @function; hangs_on_register: .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16;"
        "mov %rsp, %rbx; .cfi_def_cfa_register rbx; and $-64, %rsp; call *%rdi;"
        "mov %rbx, %rsp; .cfi_def_cfa_register rsp; pop %rbx; .cfi_def_cfa_offset 8; ret;"
        ".cfi_endproc; .size hangs_on_register, . - hangs_on_register");

/* Moves its return address beyond the red zone. */
__asm__(".text; .type returns_from_afar, @function; returns_from_afar: .cfi_startproc;"
        "pop %rax; movq $0, -8(%rsp); sub $128, %rsp; push %rax; push %rax;"
        ".cfi_def_cfa_offset 144; .cfi_offset rip, -136; call *%rdi;"
        "pop %rax; add $136, %rsp; jmp *%rax;"
        ".cfi_endproc; .size returns_from_afar, . - returns_from_afar");

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char generated[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
__asm__(".text; .type hangs_on_register, %function; hangs_on_register: .cfi_startproc; hint #34;"
        "stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, -8;"
        "mov x19, sp; .cfi_def_cfa_register 19; and sp, x19, #-64; blr x0;"
        "mov sp, x19; ldp x19, x30, [sp], #16; .cfi_def_cfa sp, 0; ret;"
        ".cfi_endproc; .size hangs_on_register, . - hangs_on_register");

/* Signs its return address with the second key, and keeps it at the bottom of a big frame. */
__asm__(".text; .type returns_from_afar, %function; returns_from_afar: .cfi_startproc;"
        ".cfi_b_key_frame; hint #27; .cfi_negate_ra_state; sub sp, sp, #0x20000;"
        ".cfi_def_cfa_offset 0x20000; str x30, [sp]; .cfi_offset 30, -0x20000; blr x0;"
        "ldr x30, [sp]; add sp, sp, #0x20000; hint #31; ret;"
        ".cfi_endproc; .size returns_from_afar, . - returns_from_afar");

/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned generated[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

static void leak(void)
{
	memset(malloc(40), 1, 40);
}

int main(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, generated, sizeof generated);
	__builtin___clear_cache(code, (char *)code + sizeof generated);
	if (mprotect(code, 4096, PROT_READ | PROT_EXEC))
		return 2;
	for (int i = 0; i < 100; i++) {
		hangs_on_register(leak);
		hangs_on_register(leak);
		returns_from_afar(leak);
		((trampoline *)code)(leak);
	}
	free(malloc(1));
	return 0;
}
