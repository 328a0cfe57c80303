#include "host/symbols/debuginfod.h"

#include "host/util/memory.h"
#include "host/util/text.h"
#include "shared/session/program.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define URLS_SETTING "DEBUGINFOD_URLS="

static const char *server_urls;
static char program[PATH_MAX];

bool debuginfod_use(const char *urls)
{
	server_urls = urls;
	program_locate(DEBUGINFOD_PROGRAM, true, program);
	return *program == '/';
}

bool debuginfod_is_used(void)
{
	return server_urls;
}

/* Its pid, or 0. Our own environment stays as it is, since the recorded program inherits that. */
static pid_t start(const char *build_id, int output)
{
	char *arguments[] = { program, "debuginfo", (char *)build_id, NULL };
	ARRAY(char *) variables = { 0 };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	array_push(&variables, concat(URLS_SETTING, server_urls, NULL));
	for (char **variable = environ; *variable; variable++)
		if (!starts_with(*variable, URLS_SETTING))
			array_push(&variables, *variable);
	array_push(&variables, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawn(&pid, program, &actions, NULL, arguments, variables.items) != 0)
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	free(variables.items[0]);
	array_free(&variables);
	return pid;
}

char *debuginfod_fetch(const char *build_id)
{
	char path[PATH_MAX] = "";
	int ends[2];

	if (!server_urls || pipe2(ends, O_CLOEXEC) != 0)
		return NULL;
	pid_t pid = start(build_id, ends[1]);

	close(ends[1]);
	/* The path is one write, of less than PIPE_BUF. */
	ssize_t length = TEMP_FAILURE_RETRY(read(ends[0], path, sizeof path - 1));

	close(ends[0]);
	if (pid)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return length > 0 ? xstrndup(path, strcspn(path, "\n")) : NULL;
}
