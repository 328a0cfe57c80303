/* Runs a command, as root, without the system calls and flags that came after Linux 4.18. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FIRST_NEWER_CALL = 424,     /* pidfd_send_signal, on every processor */
	FIRST_NEWER_ADVICE = 20,    /* MADV_COLD */
	FIRST_NEWER_MREMAP_FLAG = 4 /* MREMAP_DONTUNMAP */
};

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE_FROM(limit, error)                                                                  \
	BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, limit, 0, 1),                                          \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE_ARGUMENT_FROM(call, argument, limit)                                                \
	LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(args[argument]),           \
		REFUSE_FROM(limit, EINVAL)

int main(int argc, char **argv)
{
	struct sock_filter code[] = {
		LOAD(nr),
		REFUSE_FROM(FIRST_NEWER_CALL, ENOSYS),
		REFUSE_ARGUMENT_FROM(SYS_madvise, 2, FIRST_NEWER_ADVICE),
		REFUSE_ARGUMENT_FROM(SYS_mremap, 3, FIRST_NEWER_MREMAP_FLAG),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof code / sizeof *code, code };

	if (argc > 1 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(argv[1], argv + 1);
	perror("as_linux_4_18");
	return 125;
}
