/* app seccomp|mdwe COMMAND...: runs the command where no memory may be writable and executable. */
#include "../situation.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
	SET_MDWE = 65,
	MDWE_REFUSE_EXEC_GAIN = 1
};

/* As systemd's MemoryDenyWriteExecute does. */
static void seccomp(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_WRITE | PROT_EXEC),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_WRITE | PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	            &(struct sock_fprog){ sizeof rules / sizeof *rules, rules }) == 0);
	CHECK(execvp(arguments[2], arguments + 2) == 0);
}

static void mdwe(void)
{
	CHECK(prctl(SET_MDWE, (long)MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L) == 0);
	CHECK(execvp(arguments[2], arguments + 2) == 0);
}

SITUATIONS(SITUATION(seccomp), SITUATION(mdwe))
