#include "guest/scan/epoll_roots.h"

#include "guest/scan/proc.h"

#include <stdio.h>
#include <string.h>

#define DATA_LABEL " data:"

struct visit {
	void (*visit)(struct range range, void *context);
	void *context;
};

static bool visit_set(int fd, void *context)
{
	const struct visit *visit = context;
	char name[32];
	char start[256];

	snprintf(name, sizeof name, PROC_DESCRIPTOR_LIST "/%d", fd);
	if (!proc_read_task(0, name, start, sizeof start) || !strstr(start, "\ntfd:"))
		return true;
	char *text = proc_read_whole(name);

	for (const char *at = text; at && (at = strstr(at, DATA_LABEL));) {
		at += strlen(DATA_LABEL);
		at += strspn(at, " ");
		uintptr_t data = proc_number(&at, 16);

		visit->visit((struct range){ (uintptr_t)&data, (uintptr_t)(&data + 1) },
		             visit->context);
	}
	pages_unmap(text);
	return true;
}

void epoll_roots_visit(void (*visit)(struct range range, void *context), void *context)
{
	proc_each_number(PROC_DESCRIPTOR_LIST, visit_set, &(struct visit){ visit, context });
}
