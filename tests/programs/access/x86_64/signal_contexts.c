/* Handlers that look at the interrupted registers, and change them. */
#include "../excess.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum {
	PAGE_FAULT_IS_WRITE = 2
};

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	sigaction(number, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO },
	          NULL);
}

static const char *volatile fault_start, *volatile fault_end;
static char *page;

static void describe_and_skip(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const char *address = info->si_addr;

	printf("signal %d, code %d, pc %+td, rax %lld", number, info->si_code,
	       (const char *)registers[REG_RIP] - fault_start, registers[REG_RAX]);
	if (number == SIGSEGV)
		printf(", at %td, write %lld", address - page,
		       registers[REG_ERR] & PAGE_FAULT_IS_WRITE);
	else if (address)
		printf(", at %+td", address - fault_start);
	puts("");
	registers[REG_RIP] = (greg_t)fault_end;
	registers[REG_RAX] = 42;
}

#define FAULT(instruction)                                                                         \
	do {                                                                                       \
		long rax = 7;                                                                      \
                                                                                                   \
		__asm__ volatile("lea 1f(%%rip), %%rdx; mov %%rdx, %1; lea 2f(%%rip), %%rdx;"      \
		                 "mov %%rdx, %2; xor %%edx, %%edx; 1: " instruction "; hlt; 2:"    \
		                 : "+a"(rax), "=m"(fault_start), "=m"(fault_end)                   \
		                 : "D"(page)                                                       \
		                 : "rdx", "memory", "cc");                                         \
		CHECK(rax == 42);                                                                  \
	} while (0)

STEP(faults)
{
	page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	handle(SIGSEGV, describe_and_skip);
	handle(SIGFPE, describe_and_skip);
	handle(SIGILL, describe_and_skip);
	handle(SIGTRAP, describe_and_skip);
	FAULT("mov 8(%%rdi), %%rax");
	FAULT("mov %%rax, 16(%%rdi)");
	FAULT("adc %%rax, 24(%%rdi)");
	FAULT("movups %%xmm0, 32(%%rdi)");
	FAULT("call *40(%%rdi)");
	FAULT("jmp *48(%%rdi)");
	FAULT("div %%rdx");
	FAULT("ud2");
	FAULT("int3");
	READ_AT_EDGE(); /* finds overflow */
}

/*
 * Calls, jumps and returns, while rax, rcx and rdx stay 1, 2 and 3, and rsp stays at r8 or one
 * word below. Gives r9, which only the handler changes.
 */
long call_often(char *block, long rounds);
extern const char steady_start[], steady_end[];
__asm__(".text; call_often: mov $1, %eax; mov $2, %ecx; mov $3, %edx; mov %rsp, %r8;"
        "xor %r9d, %r9d; lea 2f(%rip), %r10; lea 3f(%rip), %r11;"
        "steady_start: call 2f; call *%r10; jmp *%r11;"
        "2: incb (%rdi); ret;"
        "3: dec %rsi; mov %al, 1(%rdi); jnz steady_start;"
        "steady_end: mov %r9, %rax; ret");

static volatile long rewrites;

static void check_and_rewrite(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const char *pc = (const char *)registers[REG_RIP];
	Dl_info place;

	CHECK(dladdr(pc, &place));
	if (pc < steady_start || pc >= steady_end)
		return;
	CHECK(registers[REG_RAX] == 1 && registers[REG_RCX] == 2 && registers[REG_RDX] == 3);
	CHECK(registers[REG_RSP] == registers[REG_R8] ||
	      registers[REG_RSP] == registers[REG_R8] - 8);
	registers[REG_R9]++;
	rewrites++;
}

STEP(fast_timer)
{
	const long rounds = 3000001;
	char *block = calloc(2, 1);

	handle(SIGALRM, check_and_rewrite);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	long counted = call_often(block, rounds);

	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	CHECK(counted == rewrites && *block == (char)(2 * rounds));
	free(block);
	READ_AT_EDGE(); /* finds overflow */
}
