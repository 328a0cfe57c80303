#include "shared/system/signal_deferral.h"

#include "shared/system/glibc.h"
#include "shared/system/kernel.h"

#include <stdatomic.h>

static _Atomic bool may_defer;
/* Shared only with the one thread's own handlers. */
static volatile bool is_in_stretch, has_blocked;
static volatile uint64_t mask_before;

void signal_deferral_allow(bool is_allowed)
{
	may_defer = is_allowed;
}

uint64_t signal_deferral_begin(void)
{
	if (!may_defer)
		return kernel_signal_mask(SIG_SETMASK, UINT64_MAX);
	is_in_stretch = true;
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

void signal_deferral_end(uint64_t mask)
{
	if (is_in_stretch) {
		atomic_signal_fence(memory_order_seq_cst);
		is_in_stretch = false;
		if (!has_blocked)
			return;
		has_blocked = false;
		mask = mask_before;
	}
	kernel_signal_mask(SIG_SETMASK, mask);
}

bool signal_is_deferred(const siginfo_t *info, ucontext_t *context)
{
	if (!is_in_stretch)
		return false;
	/* Another handler may interrupt this one until here, but the outermost has the last word.
	 */
	kernel_signal_mask(SIG_SETMASK, UINT64_MAX);
	mask_before = SIGSET_BITS(&context->uc_sigmask);
	has_blocked = true;
	SIGSET_BITS(&context->uc_sigmask) = UINT64_MAX;
	/* A sandbox may forbid that, and then only the signal's details are lost. */
	if (kernel_call(SYS_rt_tgsigqueueinfo, kernel_call(SYS_getpid), kernel_call(SYS_gettid),
	                info->si_signo, info) < 0)
		kernel_raise(info->si_signo);
	return true;
}
