/* Programs that exit, are signalled or crash. */
#include "support/situations.h"

#include <signal.h>

static const struct situation situations[] = {
	{ "leak_then_underscore_exit.c", .status = 7, LOSES(1, 48) },
	{ "endings.c", "./app by_exit", 3, LEAKS },
	{ "endings.c", "./app by_capital_exit", 4, LEAKS },
	{ "endings.c", "./app by_quick_exit", 5, LEAKS },
	{ "endings.c", "./app in_exit_handler", LEAKS },
	{ "endings.c", "./app freed_by_destructor", LOSES(0, 0) },
	{ "endings.c", "env --default-signal ./app by_signal 2", 130, LEAKS },
	{ "endings.c", "./app by_signal 15", 143, LEAKS },
	{ "endings.c", "./app by_signal_while_waiting", 143, LEAKS, .flags = "-Wl,-z,now" },
	{ "endings.c", "./app by_signal_raised_again", 143, LEAKS },
	{ "endings.c", "./app null_write", CRASHES(SIGSEGV, "null_write main") },
	{ "endings.c", "./app null_call", CRASHES(SIGSEGV, "null_call main") },
#ifdef __x86_64__ /* on AArch64 the quotient is 0 */
	{ "endings.c", "./app division_by_zero", CRASHES(SIGFPE, "division_by_zero") },
#endif
	{ "endings.c", "./app failed_assertion", CRASHES(SIGABRT, "failed_assertion") },
	{ "endings.c", "./app stack_overflow", CRASHES(SIGSEGV, "stack_overflow") },
	{ "endings.c", "./app crash_past_own_handler", CRASHES(SIGSEGV, "null_write") },
	{ "endings.c", "./app crash_after_overflow", 139, .errors = "crash overflow" },
	{ "processes.c", "./app child_aborts_past_its_handler", 2, .errors = "crash",
	  .functions = "child_aborts_past_its_handler" },
};

int main(int argc, char **argv)
{
	return run_situations(situations, COUNT_OF(situations), argc > 1 ? argv[1] : NULL);
}
