#include "shared/system/raw_signal.h"

void raw_signal_return(void);
CPU_SIGNAL_RETURN(raw_signal_return);

struct raw_action raw_signal_take(int number, void (*handler)(int, siginfo_t *, void *), int flags,
                                  uint64_t mask)
{
	struct raw_action action = { handler, (unsigned)(flags | SA_SIGINFO | KERNEL_SA_RESTORER),
		                     raw_signal_return, mask };
	struct raw_action earlier = { 0 };

	kernel_call(SYS_rt_sigaction, number, &action, &earlier, sizeof mask);
	return earlier;
}

void raw_signal_restore(int number, const struct raw_action *earlier)
{
	kernel_call(SYS_rt_sigaction, number, earlier, 0, sizeof earlier->mask);
}

bool raw_signal_is_ours(const struct raw_action *action)
{
	return action->restorer == raw_signal_return;
}
