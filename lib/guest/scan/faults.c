#include "guest/scan/faults.h"

#include "shared/base/compiler.h"
#include "shared/system/raw_signal.h"
#include "shared/system/slow_lock.h"

static const int fault_signals[] = { SIGSEGV, SIGBUS };
static struct raw_action earlier_actions[COUNT_OF(fault_signals)];
static uint64_t earlier_mask;
static THREAD_LOCAL void **recovery;
static uintptr_t fault_address;

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (!recovery) {
		/* Not ours: the instruction runs again, and meets the earlier handler. */
		raw_signal_restore(number, &earlier_actions[number == SIGBUS]);
		return;
	}
	fault_address = (uintptr_t)info->si_addr;
	__builtin_longjmp(recovery, 1);
}

void faults_begin(void)
{
	invariant(slow_lock_is_held());
	for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
		earlier_actions[i] = raw_signal_take(fault_signals[i], on_fault, SA_NODEFER, 0);
	earlier_mask = kernel_signal_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
}

void faults_end(void)
{
	kernel_signal_mask(SIG_SETMASK, earlier_mask);
	for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
		raw_signal_restore(fault_signals[i], &earlier_actions[i]);
}

/* The builtin saves three words, which is cheap enough to do for every block. */
static NOINLINE bool try_read(struct range range, void (*read)(struct range, void *), void *context)
{
	void *here[5];

	if (__builtin_setjmp(here))
		return false;
	recovery = here;
	read(range, context);
	return true;
}

void faults_read(struct range range, void (*read)(struct range range, void *context), void *context)
{
	void **outer = recovery;

	while (range.start < range.end && !try_read(range, read, context)) {
		bool inside = fault_address >= range.start && fault_address < range.end;

		range.start = ROUND_UP((inside ? fault_address : range.start) + 1, PAGE_BYTES);
	}
	recovery = outer;
}
