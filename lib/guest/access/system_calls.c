#include "guest/access/system_calls.h"

#include "guest/access/signal_handlers.h"
#include "guest/access/translator.h"
#include "guest/core/recording.h"
#include "shared/system/glibc.h"
#include "shared/system/signal_deferral.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

static struct range pages_of(const struct system_call *call)
{
	return (struct range){ call->arguments[0],
		               call->arguments[0] + ROUND_UP(call->arguments[1], PAGE_BYTES) };
}

static NOINLINE bool is_device(long fd)
{
	struct stat file;
	struct statfs system;

	if (kernel_call(SYS_fstat, fd, &file) < 0)
		return false;
	/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel fills them */
	if (S_ISCHR(file.st_mode))
		return file.st_rdev != KERNEL_DEVICE_ZERO;
	return kernel_call(SYS_fstatfs, fd, &system) == 0 && system.f_type == SYSFS_MAGIC;
	/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */
}

static void prepare_mmap(const struct system_call *call)
{
	uintptr_t flags = call->arguments[3];

	if (flags & MAP_FIXED) {
		translator_note_change(CODE_UNMAPPED, pages_of(call), 0);
		translator_note_change(CODE_REPLACED, pages_of(call), 0);
	}
	if (flags & MAP_SHARED && !(flags & MAP_ANONYMOUS) && is_device((int)call->arguments[4]))
		translator_stop(LOSS_DEVICE_MEMORY);
}

static void prepare_mremap(const struct system_call *call)
{
	uintptr_t to = call->arguments[4];

	translator_note_change(CODE_UNMAPPED, pages_of(call), 0);
	if (call->arguments[3] & MREMAP_FIXED)
		translator_note_change(CODE_REPLACED, (struct range){ to, to + call->arguments[2] },
		                       0);
}

/* Through /proc/self/mem a program can patch its code without making it writable. */
static void prepare_open(const char *path, uintptr_t flags)
{
	const char *end = path;

	if ((flags & O_ACCMODE) == O_RDONLY || flags & O_CREAT ||
	    !kernel_can_read(path, sizeof "/proc/"))
		return;
	for (const char *prefix = "/proc/"; *prefix; prefix++)
		if (*end++ != *prefix)
			return;
	while (kernel_can_read(end, 1) && *end)
		end++;
	if (end[-4] == '/' && end[-3] == 'm' && end[-2] == 'e' && end[-1] == 'm')
		translator_note_change(CODE_REPLACED, (struct range){ 0, UINTPTR_MAX }, 0);
}

static void prepare_confinement(void)
{
	signal_deferral_allow(false);
	translator_confine();
}

static void note_effects(const struct system_call *call)
{
	const uintptr_t *arguments = call->arguments;

	switch (call->number) {
	case SYS_mmap:
		prepare_mmap(call);
		break;
	case SYS_mremap:
		prepare_mremap(call);
		break;
	case SYS_munmap:
		translator_note_change(CODE_UNMAPPED, pages_of(call), 0);
		break;
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		translator_note_change(CODE_PROTECTED, pages_of(call), (int)arguments[2]);
		break;
	case SYS_openat:
		prepare_open((const char *)arguments[1], arguments[2]);
		break;
	case SYS_prctl:
		if (arguments[0] == PR_SET_SECCOMP || arguments[0] == KERNEL_PR_SET_MDWE)
			prepare_confinement();
		break;
	case SYS_seccomp:
		prepare_confinement();
		break;
	default:
		break;
	}
}

enum system_call_plan system_call_prepare(struct system_call *call)
{
	switch (call->number) {
	case SYS_rt_sigaction:
		return signal_handlers_set(call) ? CALL_EMULATED : CALL_IN_GATE;
	case SYS_rt_sigreturn:
		signal_context_to_copy((ucontext_t *)cpu_signal_context_at(call->sp));
		return CALL_IN_PLACE;
	case SYS_rseq:
		/* The kernel would not know the copy of a critical section for one, and not restart
		 * it. */
		call->result = -ENOSYS;
		return glibc_is_own_rseq(call->arguments[0]) ? CALL_IN_GATE : CALL_EMULATED;
	case SYS_clone:
	case SYS_clone3:
		if (call->number == SYS_clone3 || call->arguments[0] & CLONE_VM)
			signal_deferral_allow(false);
		return CALL_IN_PLACE;
	case LEGACY_SYSCALL(vfork):
		return CALL_IN_PLACE;
	default:
		note_effects(call);
		return CALL_IN_GATE;
	}
}

void system_call_finish(void)
{
	if (unlikely(recording.session->debugged_process == recording.process))
		translator_stop(LOSS_DEBUGGER);
}
