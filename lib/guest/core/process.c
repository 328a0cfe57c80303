#include "guest/core/process.h"

#include "shared/system/kernel.h"

#include <pthread.h>

struct process process;

void process_start(char **arguments)
{
	process.arguments = arguments;
	process.main_descriptor = (uintptr_t)pthread_self();
}

char **process_first_environment(char **arguments)
{
	while (*arguments++)
		;
	return arguments;
}

void process_take_pid(void)
{
	process.pid = (int)kernel_call(SYS_getpid);
}

bool process_is_current(void)
{
	return kernel_call(SYS_getpid) == process.pid;
}
