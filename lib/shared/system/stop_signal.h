/*
 * The signal by which heaptrace gets a thread's attention. It says which system call the thread
 * slept in, since the kernel does not tell a handler that, and the call must be taken up again.
 */
#pragma once

#include "shared/system/glibc.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* glibc's own, for setuid: it lets no program block it. */
	STOP_SIGNAL = GLIBC_SETXID_SIGNAL,
	/* si_errno is one of these, plus the call's number, plus 1. */
	STOP_TO_WAIT = 0x48570000,
	STOP_TO_SNAPSHOT = 0x48530000,
	STOP_CALL_MASK = 0xFFFF
};

/* Where a siginfo_t has a word that SI_QUEUE leaves unused, and that the kernel passes on. */
#define STOP_FIRST_ARGUMENT_OFFSET (offsetof(siginfo_t, si_value) + sizeof(union sigval))

/* That of the call that the sender saw. On some processors the handler cannot tell it. */
static inline uintptr_t stop_signal_first_argument(const siginfo_t *info)
{
	uintptr_t argument;

	memcpy(&argument, (const char *)info + STOP_FIRST_ARGUMENT_OFFSET, sizeof argument);
	return argument;
}

/* Tells one call from another. */
static inline uintptr_t system_call_digest(const struct system_call *call)
{
	uintptr_t digest = call->pc ^ call->sp << 16;

	for (int i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		digest = digest * 0x9E3779B97F4A7C15 + call->arguments[i];
	return digest;
}

/* Reads the text of /proc/PID/task/TID/syscall. False if the thread sleeps in no call. */
static inline bool system_call_parse(const char *text, struct system_call *call)
{
	char *at;

	if (*text < '0' || *text > '9')
		return false;
	call->number = strtol(text, &at, 10);
	for (int i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
		call->arguments[i] = strtoul(at, &at, 16);
	call->sp = strtoul(at, &at, 16);
	call->pc = strtoul(at, &at, 16);
	return true;
}

/* `call_text` is as above, or empty. Gives 0 or -errno. */
static inline long stop_signal_send(long pid, long tid, int purpose, const char *call_text)
{
	siginfo_t info = { .si_signo = STOP_SIGNAL, .si_code = SI_QUEUE, .si_errno = purpose };
	struct system_call call;

	if (system_call_parse(call_text, &call) && call.number < STOP_CALL_MASK) {
		info.si_errno += (int)call.number + 1;
		info.si_value.sival_ptr = (void *)system_call_digest(&call);
		memcpy((char *)&info + STOP_FIRST_ARGUMENT_OFFSET, call.arguments,
		       sizeof *call.arguments);
	}
	return kernel_call(SYS_rt_tgsigqueueinfo, pid, tid, STOP_SIGNAL, &info);
}

/* Whether the set after `label`, in the text of a status file in /proc, holds the signal. */
static inline bool stop_signal_is_in(const char *status, const char *label)
{
	const char *at = strstr(status, label);

	return at && strtoul(at + strlen(label), NULL, 16) & SIGNAL_BIT(STOP_SIGNAL);
}
