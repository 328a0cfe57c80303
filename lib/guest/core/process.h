/* What the parts of the runtime know about their process. */
#pragma once

#include "shared/base/compiler.h"
#include "shared/session/environment.h"
#include "shared/session/session.h"
#include "shared/system/kernel.h"
#include "shared/system/pages.h"

#define EXPORTED __attribute__((visibility("default")))

struct runtime {
	/* Read at every call. */
	bool is_debug;
	_Atomic bool is_threaded;   /* more than one thread has logged, so entries need stamps */
	struct range loader;        /* the code of ld.so */
	struct range special_frees; /* callers whose frees need more than the common path */
	struct session *session;    /* NULL if the process is not being recorded */

	bool is_started;
	bool is_active; /* else every call is passed on untouched */
	bool has_own_malloc;
	bool uses_spare_bytes;  /* it has asked how much more than its request a block holds */
	bool has_own_operators; /* the program replaces some form of new or delete */
	bool pid_is_foreign;    /* it is from another namespace than the recorder's */
	int pid;
	uint32_t process;               /* its number in the session */
	uint64_t inherited_page_guards; /* given out before the fork that began it */
	struct heap_options options;
	char **arguments;
	uintptr_t main_descriptor;
	char session_value[SESSION_VALUE_SIZE];
};

extern struct runtime runtime;

/* Runs before any other constructor, or at an even earlier malloc. */
void runtime_start(void);

/* False in a child of vfork, which shares our memory but is another process. */
static inline bool runtime_owns_process(void)
{
	return runtime.is_active && kernel_call(SYS_getpid) == runtime.pid;
}

/* The definition that ours hides, in a variable of the right type. */
#define FIND_NEXT(variable, name) ((variable) = (__typeof__(variable))dlsym(RTLD_NEXT, name))
