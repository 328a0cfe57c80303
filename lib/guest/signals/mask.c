#include "guest/signals/mask.h"

#include "guest/signals/signals.h"
#include "shared/system/glibc.h"

#include <errno.h>

/* What this thread believes to be blocked as well, for as long as its real mask is `hidden_in`. */
static THREAD_LOCAL unsigned long hidden_signals, hidden_in;

void mask_start(void)
{
	if (signals_needed()) {
		hidden_in = kernel_signal_mask(SIG_UNBLOCK, signals_needed());
		hidden_signals = hidden_in & signals_needed();
		hidden_in &= ~hidden_signals;
	}
}

unsigned long mask_hide(sigset_t *mask)
{
	unsigned long hidden = SIGSET_BITS(mask) & signals_needed();

	SIGSET_BITS(mask) &= ~hidden;
	return hidden;
}

void mask_reveal(sigset_t *mask, unsigned long hidden)
{
	SIGSET_BITS(mask) |= hidden;
}

/*
 * Which signals the program believes to be blocked beyond the real mask. The kernel sets the mask
 * of a new thread and of a handler without a call that we see, and then this is a guess.
 */
static unsigned long hidden_behind(unsigned long real)
{
	if (real == hidden_in)
		return hidden_signals;
	/* No one sends SIGSTKFLT, so only those block it who block everything. */
	return real & SIGNAL_BIT(SIGSTKFLT) ? signals_needed() : 0;
}

/* Straight to the kernel: a static program has no other definition to pass the call to. */
int mask_set(int how, const sigset_t *mask, sigset_t *earlier)
{

	unsigned long named = mask ? SIGSET_BITS(mask) & ~GLIBC_SIGNALS : 0;
	unsigned long kept_open = how == SIG_UNBLOCK ? 0 : signals_needed();
	unsigned long passed = named & ~kept_open;
	unsigned long before = 0;
	long result =
		kernel_call(SYS_rt_sigprocmask, how, mask ? &passed : NULL, &before, sizeof before);

	if (result < 0)
		return (int)-result;
	unsigned long believed = before | hidden_behind(before);

	if (earlier)
		SIGSET_BITS(earlier) = believed;
	if (!mask)
		return 0;
	if (how == SIG_SETMASK)
		believed = named;
	else
		believed = how == SIG_BLOCK ? believed | named : believed & ~named;
	hidden_signals = believed & signals_needed();
	hidden_in = believed & ~(hidden_signals | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
	return 0;
}
