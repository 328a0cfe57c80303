/* A running process that we are to attach to: whether we may, and where its code lies. */
#pragma once

#include "host/util/failure.h"
#include "host/util/memory.h"
#include "shared/system/pages.h"

#include <elfutils/libdwfl.h>

struct target {
	pid_t pid;
	int memory; /* /proc/PID/mem, or -1 */
	Dwfl *modules;
	Dwfl_Module *libc;
	struct range loader_state; /* its locks lie in there */
	/* The loader, allocators and heaptrace: a thread inside these must not call dlopen. */
	ARRAY(struct range) busy_code;
	ARRAY(struct range) libc_code; /* with libpthread and the like */
	uint64_t signal_return;
	uint64_t entry; /* of ATTACH_FUNCTION, once our library is in the process; else 0 */
};

/* False if the process cannot be attached to, with the reason and the remedy. Close it either way.
 */
bool target_open(struct target *target, pid_t pid, bool ignores_seccomp, struct failure *failure);
void target_close(struct target *target);
/* Reads the list of modules again. */
void target_refresh(struct target *target);
/* That, and then finds out anew what each module is. False as for target_open(). */
bool target_survey(struct target *target, struct failure *failure);
/* The address of the module's global symbol, or 0. */
uint64_t target_symbol(Dwfl_Module *module, const char *name);
/* False once the process has ended, or has become another program. */
bool target_is_unchanged(const struct target *target);
