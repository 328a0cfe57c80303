/* Leaks below frames that are not "sp or fp plus n, with the return address on top". */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef void trampoline(void (*function)(void));

trampoline hangs_on_rbx, returns_from_afar;

__asm__(".text; .type hangs_on_rbx, @function; hangs_on_rbx: .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16;"
        "mov %rsp, %rbx; .cfi_def_cfa_register rbx; and $-64, %rsp; call *%rdi;"
        "mov %rbx, %rsp; .cfi_def_cfa_register rsp; pop %rbx; .cfi_def_cfa_offset 8; ret;"
        ".cfi_endproc; .size hangs_on_rbx, . - hangs_on_rbx");

/* Moves its return address beyond the red zone. */
__asm__(".text; .type returns_from_afar, @function; returns_from_afar: .cfi_startproc;"
        "pop %rax; movq $0, -8(%rsp); sub $128, %rsp; push %rax; push %rax;"
        ".cfi_def_cfa_offset 144; .cfi_offset rip, -136; call *%rdi;"
        "pop %rax; add $136, %rsp; jmp *%rax;"
        ".cfi_endproc; .size returns_from_afar, . - returns_from_afar");

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char generated[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };

static void leak(void)
{
	memset(malloc(40), 1, 40);
}

int main(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, generated, sizeof generated);
	if (mprotect(code, 4096, PROT_READ | PROT_EXEC))
		return 2;
	for (int i = 0; i < 100; i++) {
		hangs_on_rbx(leak);
		hangs_on_rbx(leak);
		returns_from_afar(leak);
		((trampoline *)code)(leak);
	}
	free(malloc(1));
	return 0;
}
