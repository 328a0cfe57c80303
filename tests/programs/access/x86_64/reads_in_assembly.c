/* Routines without unwind tables read the byte at an offset in a block. */
#include "../excess.h"

#define ROUTINE(name, text)                                                                        \
	int name(const char *block, long offset);                                                  \
	__asm__(".text; .type " #name ", @function; " #name ": " text "; .size " #name             \
	        ", . - " #name);

ROUTINE(pushes_nothing, "movzbl (%rdi,%rsi), %eax; ret")
ROUTINE(pushes_two, "push %rbx; push %r12; movzbl (%rdi,%rsi), %eax; pop %r12; pop %rbx; ret")

static void call_assembly(int (*routine)(const char *block, long offset))
{
	char *block = calloc(5, 1);

	routine(block, 4 + excess);
	free(block);
}

STEP(assembly)
{
	call_assembly(pushes_nothing);
	call_assembly(pushes_two);
}
