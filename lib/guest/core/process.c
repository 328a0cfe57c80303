#include "guest/core/process.h"

#include "shared/system/kernel.h"

struct process process;

void process_start(char **arguments)
{
	process.arguments = arguments;
	process.main_descriptor = cpu_thread_pointer();
}

void process_take_pid(void)
{
	process.pid = (int)kernel_call(SYS_getpid);
}

bool process_is_current(void)
{
	return kernel_call(SYS_getpid) == process.pid;
}
