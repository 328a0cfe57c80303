/* Generated code that sets its stack pointer, and there calls and jumps. */
#include "../excess.h"

#include <sys/mman.h>

/* It is given the place of a stack pointer, and gives 42. */
extern const char code[], code_end[];
__asm__(".section .rodata; code: mov %rsp, %rdx; mov (%rdi), %rsp; call 1f; mov %rdx, %rsp; ret;"
        "1: lea 2f(%rip), %rax; jmp *%rax; 2: mov $42, %eax; ret; code_end: .text");

static char *map_page(int protection)
{
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE | protection, MAP_PRIVATE | MAP_ANONYMOUS,
	            -1, 0);
}

static void run_on(char *stack)
{
	int (*generated)(char **stack) = memcpy(map_page(PROT_EXEC), code, code_end - code);

	CHECK(generated(&stack) == 42);
	CHECK(generated(&stack) == 42);
}

STEP(stays)
{
	char room[20000];

	run_on(room + sizeof room);
	READ_AT_EDGE(); /* finds overflow */
}

/* The stack has room for one return address. Below that lies data. */
STEP(switches)
{
	char *data = map_page(0);

	run_on(data + 4096);
	for (int i = 0; i < 4096 - 8; i++)
		CHECK(!data[i]);
}
