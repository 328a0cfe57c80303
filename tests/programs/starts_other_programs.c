/* What must be checked before an exec, and left as it was after a shell has run. */
#include "situation.h"

#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>

/* Guards that are written behind the back of the checks of accesses are found only by a check. */
static void damage(void)
{
	char *block = malloc(5); /* SITE */
	FILE *memory = fopen("/proc/self/mem", "r+");

	CHECK(memory && pwrite(fileno(memory), "x", 1, (off_t)(block + 5)) == 1);
	fclose(memory);
}

static void damage_then_exec(void)
{
	damage();
	execlp("true", "true", NULL);
}

static void damage_in_child(void)
{
	pid_t child = fork();

	if (!child)
		damage_then_exec();
	await_success(child);
}

static int started[2], changed[2];

static void *change_environment(void *name)
{
	char byte;

	CHECK(read(started[0], &byte, 1) == 1);
	setenv(name, "2", 1);
	CHECK(write(changed[1], "\n", 1) == 1);
	return NULL;
}

static void set_during_system(char *name)
{
	char command[64];
	pthread_t thread;

	snprintf(command, sizeof command, "echo >&%d; read line <&%d", started[1], changed[0]);
	pthread_create(&thread, NULL, change_environment, name);
	CHECK(system(command) == 0);
	pthread_join(thread, NULL);
	scrub();
	for (char **entry = environ; *entry; entry++)
		puts(*entry);
}

static void environment_changes(void)
{
	CHECK(pipe(started) == 0 && pipe(changed) == 0);
	clearenv();
	setenv("A", "1", 1);
	set_during_system("A");
	set_during_system("B");
}

static void loses_block(void)
{
	leak(); /* SITE */
}

static void shell_without_environment(void)
{
	clearenv();
	CHECK(system(NULL) && system("exit 3") == W_EXITCODE(3, 0));
	CHECK(system("kill -INT $PPID; ./app loses_block") == 0);
}

enum {
	SMALL_STACK_BYTES = 4096, /* as for a death test of GoogleTest 1.10 */
	MANY_VARIABLES = 2000
};

static char *many_variables[MANY_VARIABLES + 1];
static char *leaky_command[] = { "./app", "loses_block", NULL };

static int exec_leaky_command(void *unused)
{
	(void)unused;
	return execve(*leaky_command, leaky_command, many_variables);
}

static int spawn_leaky_command(void *unused)
{
	pid_t child;

	(void)unused;
	CHECK(posix_spawn(&child, *leaky_command, NULL, NULL, leaky_command, many_variables) == 0);
	await_success(child);
	return 0;
}

static void clone_on_small_stack(int (*run)(void *), int flags)
{
	size_t page = (size_t)getpagesize();
	char *guard = mmap(NULL, 16 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *stack = guard + 15 * page;

	for (size_t i = 0; i < MANY_VARIABLES; i++)
		many_variables[i] = "SERVICE_PORT=80";
	CHECK(mprotect(stack, page, PROT_READ | PROT_WRITE) == 0);
	await_success(clone(run, stack + SMALL_STACK_BYTES, SIGCHLD | flags, NULL));
}

static void launches_on_small_stacks(void)
{
	clone_on_small_stack(exec_leaky_command, 0);
	clone_on_small_stack(exec_leaky_command, CLONE_VM | CLONE_VFORK);
	clone_on_small_stack(spawn_leaky_command, CLONE_VM | CLONE_VFORK);
}

static size_t count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;

	for (int letter; (letter = getc(maps)) != EOF;)
		count += letter == '\n';
	fclose(maps);
	return count;
}

static void vfork_true(void)
{
	pid_t child = vfork();

	if (!child)
		_exit(execl("/bin/true", "true", NULL));
	await_success(child);
}

static void vforks_leave_no_mappings(void)
{
	size_t before = count_mappings();

	for (int i = 0; i < 50; i++)
		vfork_true();
	CHECK(count_mappings() < before + 25);
}

SITUATIONS(SITUATION(loses_block), SITUATION(launches_on_small_stacks),
           SITUATION(vforks_leave_no_mappings), SITUATION(shell_without_environment),
           SITUATION(damage_then_exec), SITUATION(damage_in_child), SITUATION(environment_changes))
