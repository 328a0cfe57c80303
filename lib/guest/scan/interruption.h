/* Hides the stop signal from the program, by taking up the system call that it cut short. */
#pragma once

#include "shared/system/kernel.h"

/* The call that the thread is making, as a hook has noted it. The second argument confirms it. */
extern THREAD_LOCAL struct noted_call {
	long number;
	uintptr_t first, second;
} noted_call;

struct interruption {
	ucontext_t *context; /* the program's */
	enum call_stage stage;
	struct system_call call; /* its number is -1 if unknown */
	bool was_asleep;         /* the sender saw the thread in this very call */
	bool knows_arguments;    /* else the first one is lost, and the call cannot be made again */
};

/* As cpu_interrupted_call(), but it also looks for the number in the frames of glibc. */
enum call_stage interruption_find_call(const ucontext_t *context, struct system_call *call);
struct interruption interruption_of(const siginfo_t *info, ucontext_t *context);
/* The last thing that the handler does; it may not return. All signals must be blocked. */
void interruption_undo(const struct interruption *interruption);
