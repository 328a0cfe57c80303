#include "runtime/mask_calls.h"

#include "runtime/runtime.h"
#include "runtime/signals.h"

#include <dlfcn.h>

typedef int mask_setter(int how, const sigset_t *mask, sigset_t *earlier);

static mask_setter *next_sigprocmask, *next_pthread_sigmask;
/* What this thread believes to be blocked as well, for as long as its real mask is `hidden_in`. */
static THREAD_LOCAL unsigned long hidden_signals, hidden_in;

void mask_calls_start(void)
{
	FIND_NEXT(next_sigprocmask, "sigprocmask");
	FIND_NEXT(next_pthread_sigmask, "pthread_sigmask");
	if (signals_needed()) {
		hidden_in = kernel_signal_mask(SIG_UNBLOCK, signals_needed());
		hidden_signals = hidden_in & signals_needed();
		hidden_in &= ~hidden_signals;
	}
}

unsigned long mask_hide(sigset_t *mask)
{
	unsigned long hidden = mask->__val[0] & signals_needed();

	mask->__val[0] &= ~hidden;
	return hidden;
}

void mask_reveal(sigset_t *mask, unsigned long hidden)
{
	mask->__val[0] |= hidden;
}

/* A new thread and a handler get their masks from the kernel, behind our back. */
static unsigned long hidden_behind(unsigned long real)
{
	if (real == hidden_in)
		return hidden_signals;
	/* No one sends SIGSTKFLT, so only those block it who block everything. */
	return real & SIGNAL_BIT(SIGSTKFLT) ? signals_needed() : 0;
}

static int set_mask(mask_setter *const *setter, int how, const sigset_t *mask, sigset_t *earlier)
{
	runtime_start();
	if (!signals_needed())
		return (*setter)(how, mask, earlier);
	sigset_t passed = mask ? *mask : (sigset_t){ 0 };
	sigset_t before;
	unsigned long named = how == SIG_UNBLOCK ? passed.__val[0] : mask_hide(&passed);
	int result = (*setter)(how, mask ? &passed : NULL, &before);

	if (result != 0)
		return result;
	unsigned long hidden = hidden_behind(before.__val[0]);

	if (earlier)
		earlier->__val[0] = before.__val[0] | hidden;
	if (!mask)
		return 0;
	hidden_in = kernel_signal_mask(SIG_BLOCK, 0);
	if (how == SIG_SETMASK)
		hidden_signals = named;
	else
		hidden_signals = how == SIG_BLOCK ? hidden | named : hidden & ~named;
	return 0;
}

EXPORTED int sigprocmask(int how, const sigset_t *mask, sigset_t *earlier)
{
	return set_mask(&next_sigprocmask, how, mask, earlier);
}

EXPORTED int pthread_sigmask(int how, const sigset_t *mask, sigset_t *earlier)
{
	return set_mask(&next_pthread_sigmask, how, mask, earlier);
}
