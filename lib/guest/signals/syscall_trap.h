/*
 * A seccomp filter that turns those of libc's system calls that may write into a range into SIGSYS.
 * A filter cannot be removed, and outlives an exec; so it looks only at calls from this libc.
 */
#pragma once

#include "shared/system/kernel.h"
#include "shared/system/pages.h"

/* For all threads. Without privileges it sets no_new_privs. False if the kernel refuses. */
bool syscall_trap_install(struct range range);
bool syscall_trap_raised(const siginfo_t *info);
/* Whether a trapped call has a buffer that `holds`. The filter cannot look into an iovec. */
bool syscall_trap_may_write(long number, const long arguments[SYSTEM_CALL_ARGUMENTS],
                            bool (*holds)(const void *address));
