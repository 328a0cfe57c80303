#include "guest/signals/syscall_trap.h"

#include "shared/base/compiler.h"
#include "shared/system/glibc.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
	TRAP_MARK = 0x4854,
	IF_WITHIN_LENGTH = 11,
	/* Where an argument leads to further buffers, the call is always trapped. */
	INDIRECT = SYSTEM_CALL_ARGUMENTS
};

/* The arguments through which the kernel writes. */
static const struct {
	uint16_t number, argument;
} outputs[] = {
	{ SYS_read, 1 },
	{ SYS_pread64, 1 },
	{ SYS_readv, INDIRECT },
	{ SYS_preadv, INDIRECT },
	{ SYS_preadv2, INDIRECT },
	{ SYS_recvmsg, INDIRECT },
	{ SYS_recvmmsg, INDIRECT },
	{ SYS_recvfrom, 1 },
	{ SYS_recvfrom, 4 },
	{ SYS_recvfrom, 5 },
	{ SYS_accept, 1 },
	{ SYS_accept, 2 },
	{ SYS_accept4, 1 },
	{ SYS_accept4, 2 },
	{ SYS_getsockname, 1 },
	{ SYS_getsockname, 2 },
	{ SYS_getpeername, 1 },
	{ SYS_getpeername, 2 },
	{ SYS_getsockopt, 3 },
	{ SYS_getsockopt, 4 },
	{ SYS_socketpair, 3 },
	{ SYS_sendmmsg, 1 },
	{ SYS_pipe, 0 },
	{ SYS_pipe2, 0 },
	{ SYS_stat, 1 },
	{ SYS_lstat, 1 },
	{ SYS_fstat, 1 },
	{ SYS_newfstatat, 2 },
	{ SYS_statx, 4 },
	{ SYS_statfs, 1 },
	{ SYS_fstatfs, 1 },
	{ SYS_getcwd, 0 },
	{ SYS_getdents64, 1 },
	{ SYS_readlink, 1 },
	{ SYS_readlinkat, 2 },
	{ SYS_getxattr, 2 },
	{ SYS_lgetxattr, 2 },
	{ SYS_fgetxattr, 2 },
	{ SYS_listxattr, 1 },
	{ SYS_llistxattr, 1 },
	{ SYS_flistxattr, 1 },
	{ SYS_sendfile, 2 },
	{ SYS_ioctl, 2 },
	{ SYS_fcntl, 2 },
	{ SYS_poll, 0 },
	{ SYS_ppoll, 0 },
	{ SYS_select, 1 },
	{ SYS_select, 2 },
	{ SYS_select, 3 },
	{ SYS_pselect6, 1 },
	{ SYS_pselect6, 2 },
	{ SYS_pselect6, 3 },
	{ SYS_epoll_wait, 1 },
	{ SYS_epoll_pwait, 1 },
	{ SYS_wait4, 1 },
	{ SYS_wait4, 3 },
	{ SYS_waitid, 2 },
	{ SYS_msgrcv, 1 },
	{ SYS_mq_timedreceive, 1 },
	{ SYS_getrandom, 0 },
	{ SYS_getgroups, 1 },
	{ SYS_getrusage, 1 },
	{ SYS_prlimit64, 3 },
	{ SYS_sched_getaffinity, 2 },
	{ SYS_clock_gettime, 1 },
	{ SYS_clock_nanosleep, 3 },
	{ SYS_times, 0 },
	{ SYS_uname, 0 },
	{ SYS_sysinfo, 0 },
	{ SYS_mincore, 2 },
};

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset)))
#define JUMP(test, value, yes, no)                                                                 \
	((struct sock_filter)BPF_JUMP(BPF_JMP | (test) | BPF_K, (uint32_t)(value), yes, no))
#define RETURN(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))

/* Runs `then` if the 64-bit field lies in the range. Filters compare 32 bits at a time. */
static struct sock_filter *if_within(struct sock_filter *at, size_t field, struct range range,
                                     struct sock_filter then)
{
	const struct sock_filter code[IF_WITHIN_LENGTH] = {
		LOAD(field + 4),
		JUMP(BPF_JGT, range.start >> 32, 3, 0),
		JUMP(BPF_JEQ, range.start >> 32, 0, 8),
		LOAD(field),
		JUMP(BPF_JGE, range.start, 0, 6),
		LOAD(field + 4),
		JUMP(BPF_JGT, range.end >> 32, 4, 0),
		JUMP(BPF_JEQ, range.end >> 32, 0, 2),
		LOAD(field),
		JUMP(BPF_JGE, range.end, 1, 0),
		then,
	};

	return mempcpy(at, code, sizeof code);
}

static struct sock_filter *write_filter(struct sock_filter *at, struct range libc,
                                        struct range range)
{
	const struct sock_filter trap = RETURN(SECCOMP_RET_TRAP | TRAP_MARK);

	at = if_within(at, offsetof(struct seccomp_data, instruction_pointer), libc,
	               JUMP(BPF_JA, 1, 0, 0));
	*at++ = RETURN(SECCOMP_RET_ALLOW);
	for (size_t i = 0; i < COUNT_OF(outputs); i++) {
		bool always = outputs[i].argument == INDIRECT;
		size_t field = offsetof(struct seccomp_data, args) +
		               outputs[i].argument * sizeof(uint64_t);

		*at++ = LOAD(offsetof(struct seccomp_data, nr));
		*at++ = JUMP(BPF_JEQ, outputs[i].number, 0, always ? 1 : IF_WITHIN_LENGTH);
		if (always)
			*at++ = trap;
		else
			at = if_within(at, field, range, trap);
	}
	*at++ = RETURN(SECCOMP_RET_ALLOW);
	return at;
}

static long load_filter(const struct sock_fprog *filter)
{
	return kernel_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter);
}

bool syscall_trap_install(struct range range)
{
	static struct sock_filter code[(COUNT_OF(outputs) + 1) * (IF_WITHIN_LENGTH + 2)];

	struct sock_fprog filter = {
		(uint16_t)(write_filter(code, glibc_object().range, range) - code), code
	};
	long result = load_filter(&filter);

	if (result == -EACCES && kernel_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) == 0)
		result = load_filter(&filter);
	return result == 0;
}

bool syscall_trap_raised(const siginfo_t *info)
{
	return info->si_signo == SIGSYS && info->si_code > 0 && info->si_errno == TRAP_MARK;
}

static bool parts_reach(const struct iovec *parts, size_t count, bool (*holds)(const void *))
{
	for (size_t i = 0; parts && count <= UIO_MAXIOV && i < count; i++)
		if (holds(parts[i].iov_base))
			return true;
	return false;
}

static bool message_reaches(const struct msghdr *message, bool (*holds)(const void *))
{
	return message &&
	       (holds(message) || holds(message->msg_name) || holds(message->msg_control) ||
	        parts_reach(message->msg_iov, message->msg_iovlen, holds));
}

bool syscall_trap_may_write(long number, const long arguments[SYSTEM_CALL_ARGUMENTS],
                            bool (*holds)(const void *address))
{
	const struct mmsghdr *messages = (const struct mmsghdr *)arguments[1];
	unsigned count = (unsigned)arguments[2];

	switch (number) {
	case SYS_readv:
	case SYS_preadv:
	case SYS_preadv2:
		return parts_reach((const struct iovec *)arguments[1], count, holds);
	case SYS_recvmsg:
		return message_reaches((const struct msghdr *)arguments[1], holds);
	case SYS_recvmmsg:
		for (unsigned i = 0; messages && i < count; i++)
			if (message_reaches(&messages[i].msg_hdr, holds))
				return true;
		return false;
	default:
		return true;
	}
}
