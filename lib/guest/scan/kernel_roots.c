#include "guest/scan/kernel_roots.h"

#include "guest/scan/proc.h"
#include "shared/system/kernel.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct visit {
	void (*visit)(struct range range, void *context);
	void *context;
};

/* Each value is in hexadecimal, and follows the label and some of the `skipped` characters. */
static void visit_values(const struct visit *visit, const char *file, const char *label,
                         const char *skipped)
{
	char *text = proc_read_whole(file);

	for (const char *at = text; at && (at = strstr(at, label));) {
		at += strlen(label);
		at += strspn(at, skipped);
		at += *at == '/';
		uintptr_t value = proc_number(&at, 16);

		visit->visit((struct range){ (uintptr_t)&value, (uintptr_t)(&value + 1) },
		             visit->context);
	}
	pages_unmap(text);
}

/* Far quicker than a look at its file in /proc. */
static bool may_be_epoll_set(int fd)
{
	struct stat status = { 0 };

	kernel_call(SYS_fstat, fd, &status);
	return !(status.st_mode & S_IFMT) || (S_ISREG(status.st_mode) && !status.st_size);
}

static bool visit_epoll_set(int fd, void *visit)
{
	char name[32];
	char start[256];

	if (!may_be_epoll_set(fd))
		return true;
	snprintf(name, sizeof name, PROC_DESCRIPTOR_LIST "/%d", fd);
	if (proc_read_task(0, name, start, sizeof start) && strstr(start, "\ntfd:"))
		visit_values(visit, name, " data:", " ");
	return true;
}

bool kernel_roots_visit(void (*visit)(struct range range, void *context), void *context)
{
	struct visit both = { visit, context };
	char start[2];

	/* "signal: NUMBER/VALUE". Mostly the file is empty, and needs no memory to be read into. */
	if (proc_read_task(0, PROC_TIMERS, start, sizeof start))
		visit_values(&both, PROC_TIMERS, "signal:", " 0123456789");
	return proc_each_number(PROC_DESCRIPTOR_LIST, visit_epoll_set, &both);
}
