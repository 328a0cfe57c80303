/* The ways in which a program sets and reads its signal mask. */
#include "guest/hooks/start.h"
#include "guest/signals/mask.h"
#include "shared/base/compiler.h"

#include <errno.h>

EXPORTED int sigprocmask(int how, const sigset_t *mask, sigset_t *earlier)
{
	runtime_start();
	int error = mask_set(how, mask, earlier);

	if (error)
		errno = error;
	return error ? -1 : 0;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *mask, sigset_t *earlier)
{
	runtime_start();
	return mask_set(how, mask, earlier);
}
