#include "guest/access/system_call_table.h"

#include "shared/base/compiler.h"
#include "shared/system/kernel.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>

/* clang-format off */
#define ARRAY(kind, pointer, count, type) { BUFFER_##kind, pointer, count, sizeof(type) }
#define IN(pointer, type) ARRAY(IN, pointer, NO_COUNT, type)
#define OUT(pointer, type) ARRAY(OUT, pointer, NO_COUNT, type)
#define IF_ANY(pointer, type) ARRAY(OUT_IF_ANY, pointer, NO_COUNT, type)
#define SENT(pointer, count) ARRAY(IN, pointer, count, char)
#define RECEIVED(pointer, count) ARRAY(OUT_COUNTED, pointer, count, char)
#define PATH(pointer) ARRAY(STRING, pointer, NO_COUNT, char)
#define STRINGS(pointer) ARRAY(STRINGS, pointer, NO_COUNT, char)
#define SOCKET_ADDRESS(pointer) ARRAY(SOCKET_ADDRESS, pointer, (pointer) + 1, char)
#define PARTS(direction) { BUFFER_PARTS_##direction, 1, 2, 0 }
#define MESSAGE(direction) { BUFFER_MESSAGE_##direction, 1, NO_COUNT, 0 }
#define MESSAGES(direction) { BUFFER_MESSAGES_##direction, 1, 2, 0 }
/* clang-format on */

static const struct call_buffer table[][MAX_CALL_BUFFERS] = {
	[SYS_read] = { RECEIVED(1, 2) },
	[SYS_pread64] = { RECEIVED(1, 2) },
	[SYS_write] = { SENT(1, 2) },
	[SYS_pwrite64] = { SENT(1, 2) },
	[SYS_readv] = { PARTS(OUT) },
	[SYS_preadv] = { PARTS(OUT) },
	[SYS_preadv2] = { PARTS(OUT) },
	[SYS_writev] = { PARTS(IN) },
	[SYS_pwritev] = { PARTS(IN) },
	[SYS_pwritev2] = { PARTS(IN) },

	[SYS_recvfrom] = { RECEIVED(1, 2), SOCKET_ADDRESS(4) },
	[SYS_sendto] = { SENT(1, 2), SENT(4, 5) },
	[SYS_recvmsg] = { MESSAGE(OUT) },
	[SYS_sendmsg] = { MESSAGE(IN) },
	[SYS_recvmmsg] = { MESSAGES(OUT) },
	[SYS_sendmmsg] = { MESSAGES(IN) },
	[SYS_bind] = { SENT(1, 2) },
	[SYS_connect] = { SENT(1, 2) },
	[SYS_accept] = { SOCKET_ADDRESS(1) },
	[SYS_accept4] = { SOCKET_ADDRESS(1) },
	[SYS_getsockname] = { SOCKET_ADDRESS(1) },
	[SYS_getpeername] = { SOCKET_ADDRESS(1) },
	[SYS_setsockopt] = { SENT(3, 4) },
	[SYS_getsockopt] = { { BUFFER_OUT_SIZED, 3, 4, 1 } },
	[SYS_socketpair] = { OUT(3, int[2]) },
	[SYS_pipe2] = { OUT(0, int[2]) },
	[SYS_sendfile] = { OUT(2, off_t) },

	[SYS_openat] = { PATH(1) },
	[SYS_execve] = { PATH(0), STRINGS(1), STRINGS(2) },
	[SYS_execveat] = { PATH(1), STRINGS(2), STRINGS(3) },
	[SYS_fstat] = { OUT(1, struct stat) },
	[SYS_newfstatat] = { PATH(1), OUT(2, struct stat) },
	[SYS_statx] = { PATH(1), OUT(4, struct statx) },
	[SYS_statfs] = { PATH(0), OUT(1, struct statfs) },
	[SYS_fstatfs] = { OUT(1, struct statfs) },
	[SYS_faccessat] = { PATH(1) },
	[SYS_faccessat2] = { PATH(1) },
	[SYS_getcwd] = { RECEIVED(0, 1) },
	[SYS_getdents64] = { RECEIVED(1, 2) },
	[SYS_readlinkat] = { PATH(1), RECEIVED(2, 3) },
	[SYS_chdir] = { PATH(0) },
	[SYS_chroot] = { PATH(0) },
	[SYS_truncate] = { PATH(0) },
	[SYS_mkdirat] = { PATH(1) },
	[SYS_mknodat] = { PATH(1) },
	[SYS_unlinkat] = { PATH(1) },
	[SYS_fchmodat] = { PATH(1) },
	[SYS_fchownat] = { PATH(1) },
	[SYS_utimensat] = { PATH(1), IN(2, struct timespec[2]) },
	[SYS_linkat] = { PATH(1), PATH(3) },
	[SYS_symlinkat] = { PATH(0), PATH(2) },
	[SYS_renameat] = { PATH(1), PATH(3) },
	[SYS_renameat2] = { PATH(1), PATH(3) },
	[SYS_memfd_create] = { PATH(0) },
	[SYS_inotify_add_watch] = { PATH(1) },
	[SYS_getxattr] = { PATH(0), PATH(1), RECEIVED(2, 3) },
	[SYS_lgetxattr] = { PATH(0), PATH(1), RECEIVED(2, 3) },
	[SYS_fgetxattr] = { PATH(1), RECEIVED(2, 3) },
	[SYS_setxattr] = { PATH(0), PATH(1), SENT(2, 3) },
	[SYS_lsetxattr] = { PATH(0), PATH(1), SENT(2, 3) },
	[SYS_fsetxattr] = { PATH(1), SENT(2, 3) },
	[SYS_listxattr] = { PATH(0), RECEIVED(1, 2) },
	[SYS_llistxattr] = { PATH(0), RECEIVED(1, 2) },
	[SYS_flistxattr] = { RECEIVED(1, 2) },

	[SYS_ppoll] = { ARRAY(IN, 0, 1, struct pollfd) },
	[SYS_epoll_pwait] = { ARRAY(OUT_COUNTED, 1, 2, struct epoll_event) },
	[SYS_wait4] = { IF_ANY(1, int), IF_ANY(3, struct rusage) },
	[SYS_waitid] = { OUT(2, siginfo_t) },
	[SYS_nanosleep] = { IN(0, struct timespec) },
	[SYS_clock_nanosleep] = { IN(2, struct timespec) },
	[SYS_clock_gettime] = { OUT(1, struct timespec) },
	[SYS_timerfd_settime] = { IN(2, struct itimerspec), OUT(3, struct itimerspec) },
	[SYS_mq_timedsend] = { SENT(1, 2) },
	[SYS_mq_timedreceive] = { RECEIVED(1, 2) },

	[SYS_getrandom] = { RECEIVED(0, 1) },
	[SYS_getgroups] = { ARRAY(OUT_COUNTED, 1, 0, gid_t) },
	[SYS_setgroups] = { ARRAY(IN, 1, 0, gid_t) },
	[SYS_getrusage] = { OUT(1, struct rusage) },
	[SYS_prlimit64] = { IN(2, struct rlimit), OUT(3, struct rlimit) },
	[SYS_sched_getaffinity] = { RECEIVED(2, 1) },
	[SYS_sched_setaffinity] = { SENT(2, 1) },
	[SYS_sigaltstack] = { IN(0, stack_t), OUT(1, stack_t) },
	[SYS_times] = { OUT(0, struct tms) },
	[SYS_uname] = { OUT(0, struct utsname) },
	[SYS_sysinfo] = { OUT(0, struct sysinfo) },

#ifdef SYS_open
	/* Older forms, which newer processors do not have. */
	[SYS_open] = { PATH(0) },
	[SYS_creat] = { PATH(0) },
	[SYS_stat] = { PATH(0), OUT(1, struct stat) },
	[SYS_lstat] = { PATH(0), OUT(1, struct stat) },
	[SYS_access] = { PATH(0) },
	[SYS_readlink] = { PATH(0), RECEIVED(1, 2) },
	[SYS_mkdir] = { PATH(0) },
	[SYS_rmdir] = { PATH(0) },
	[SYS_unlink] = { PATH(0) },
	[SYS_chmod] = { PATH(0) },
	[SYS_chown] = { PATH(0) },
	[SYS_lchown] = { PATH(0) },
	[SYS_link] = { PATH(0), PATH(1) },
	[SYS_symlink] = { PATH(0), PATH(1) },
	[SYS_rename] = { PATH(0), PATH(1) },
	[SYS_pipe] = { OUT(0, int[2]) },
	[SYS_poll] = { ARRAY(IN, 0, 1, struct pollfd) },
	[SYS_epoll_wait] = { ARRAY(OUT_COUNTED, 1, 2, struct epoll_event) },
#endif
};

const struct call_buffer *system_call_buffers(long number)
{
	return (unsigned long)number < COUNT_OF(table) ? table[number] : NULL;
}
