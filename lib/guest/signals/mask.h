/*
 * The kernel kills a thread that faults with the signal blocked. So the signals that guards need
 * stay unblocked, whatever the program asks; it still reads back the masks that it set.
 */
#pragma once

#include <signal.h>

void mask_start(void);
/* Takes those signals out of a handler's mask, and gives the ones that were there. */
unsigned long mask_hide(sigset_t *mask);
void mask_reveal(sigset_t *mask, unsigned long hidden);

/* As pthread_sigmask(). */
int mask_set(int how, const sigset_t *mask, sigset_t *earlier);
