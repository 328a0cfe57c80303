/* Handlers that look at the interrupted registers, and change them. */
#include "../excess.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum {
	BRANCH_TYPE = 3 << 10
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
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	const char *pc = (const char *)machine->pc;

	printf("signal %d, code %d, pc %+td, x16 %lld, x17 %lld, at %+td\n", number, info->si_code,
	       pc - (pc == page ? page : fault_start), machine->regs[16], machine->regs[17],
	       (const char *)info->si_addr - (number == SIGSEGV ? page : fault_start));
	machine->pc = (size_t)fault_end;
	machine->pstate &= ~BRANCH_TYPE; /* else that would have to be a landing pad */
	machine->regs[16] = 42;
}

#define FAULT(instruction)                                                                         \
	do {                                                                                       \
		long x16;                                                                          \
                                                                                                   \
		__asm__ volatile("adr x9, 1f; str x9, %1; adr x9, 2f; str x9, %2; mov x16, #7;"    \
		                 "mov x17, #8; 1: " instruction "; udf #1; 2: mov %0, x16"         \
		                 : "=r"(x16), "=m"(fault_start), "=m"(fault_end)                   \
		                 : "r"(page)                                                       \
		                 : "x9", "x16", "x17", "x30", "memory");                           \
		CHECK(x16 == 42);                                                                  \
	} while (0)

STEP(faults)
{
	page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	handle(SIGSEGV, describe_and_skip);
	handle(SIGILL, describe_and_skip);
	handle(SIGTRAP, describe_and_skip);
	FAULT("ldr x16, [%3, #8]");
	FAULT("str x17, [%3, x17]");
	FAULT("stp q0, q1, [%3, #32]");
	FAULT("blr %3");
	FAULT("br %3");
	FAULT("udf #0");
	FAULT("brk #0");
	READ_AT_EDGE(); /* finds overflow */
}

/*
 * Calls, jumps, returns and asks for its pid, while x14 to x17 stay 1 to 4, and sp stays at x12.
 * Gives x9, which only the handler changes.
 */
long call_often(char *block, long rounds);
extern const char steady_start[], steady_end[];
__asm__(".text; call_often: mov x13, x30; mov x14, #1; mov x15, #2; mov x16, #3; mov x17, #4;"
        "mov x12, sp; mov x9, #0; adr x10, 2f; adr x11, 3f; mov x2, x0; mov x8, #172;"
        "steady_start: bl 2f; blr x10; br x11;"
        "2: bti c; ldrb w3, [x2]; add w3, w3, #1; strb w3, [x2]; ret;"
        "3: bti j; tst x1, #63; b.ne 4f; svc #0; 4: subs x1, x1, #1; strb w14, [x2, #1]; b.ne steady_start;"
        "steady_end: mov x0, x9; ret x13");

static volatile long rewrites;

static void check_and_rewrite(int number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	const char *pc = (const char *)machine->pc;
	Dl_info place;

	CHECK(dladdr(pc, &place));
	if (pc < steady_start || pc >= steady_end)
		return;
	for (unsigned i = 1; i <= 4; i++)
		CHECK(machine->regs[13 + i] == i);
	CHECK(machine->sp == machine->regs[12]);
	machine->regs[9]++;
	rewrites++;
}

STEP(fast_timer)
{
	const long rounds = 500001;
	char *block = calloc(2, 1);

	handle(SIGALRM, check_and_rewrite);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
	long counted = call_often(block, rounds);

	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	CHECK(counted == rewrites && *block == (char)(2 * rounds));
	free(block);
	READ_AT_EDGE(); /* finds overflow */
}
