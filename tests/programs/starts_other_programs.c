/* What must be checked before an exec, and left as it was after a shell has run. */
#include "situation.h"

#include <pthread.h>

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
	leak();
}

static void shell_without_environment(void)
{
	clearenv();
	CHECK(system(NULL) && system("exit 3") == W_EXITCODE(3, 0));
	CHECK(system("kill -INT $PPID; ./app loses_block") == 0);
}

SITUATIONS(SITUATION(loses_block), SITUATION(shell_without_environment),
           SITUATION(damage_then_exec), SITUATION(damage_in_child), SITUATION(environment_changes))
