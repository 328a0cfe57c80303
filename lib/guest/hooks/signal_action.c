/* The ways in which a program sets and reads its signal actions. */

#include "guest/core/thread.h"
#include "guest/hooks/start.h"
#include "guest/loader/originals.h"
#include "guest/signals/mask.h"
#include "guest/signals/signals.h"

typedef sighandler_t handler_setter(int number, sighandler_t handler);

static unsigned long hidden_from_masks[NSIG];

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
	runtime_start();
	struct sigaction passed = action ? *action : (struct sigaction){ 0 };
	unsigned long hidden = mask_hide(&passed.sa_mask);

	if (ORIGINAL(sigaction)(number, action ? &passed : NULL, earlier) != 0)
		return -1;
	if (earlier) {
		signals_unmask(number, earlier);
		mask_reveal(&earlier->sa_mask, hidden_from_masks[number]);
	}
	if (action) {
		hidden_from_masks[number] = hidden;
		signals_adopt(number);
	}
	return 0;
}

static sighandler_t set_handler(void *const *setter, int number, sighandler_t handler)
{
	runtime_start();
	struct sigaction earlier = { .sa_handler = ((handler_setter *)*setter)(number, handler) };

	if (earlier.sa_handler != SIG_ERR)
		hidden_from_masks[number] = 0;
	signals_unmask(number, &earlier);
	signals_adopt(number);
	return earlier.sa_handler;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
	return set_handler(&originals.signal, number, handler);
}

EXPORTED sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return set_handler(&originals.sysv_signal, number, handler);
}

/* What signal() means in a program compiled as strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return set_handler(&originals.sysv_signal, number, handler);
}

EXPORTED sighandler_t sigset(int number, sighandler_t handler)
{
	return set_handler(&originals.sigset, number, handler);
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *earlier)
{
	runtime_start();
	int result = ORIGINAL(sigaltstack)(stack, earlier);

	if (result == 0 && earlier && own_thread && earlier->ss_sp == own_thread->signal_stack)
		*earlier = (stack_t){ .ss_flags = SS_DISABLE };
	return result;
}
