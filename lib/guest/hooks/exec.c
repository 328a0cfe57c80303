/*
 * Follows the program into the images that it starts, whatever environment it gives them, and
 * tells the recorder to expect each. All of it must be safe in a child of vfork.
 */

#include "guest/access/coverage.h"
#include "guest/core/process.h"
#include "guest/core/recording.h"
#include "guest/core/settings.h"
#include "guest/core/thread.h"
#include "guest/hooks/lent_environment.h"
#include "guest/hooks/start.h"
#include "guest/inspect/ending.h"
#include "guest/loader/originals.h"
#include "guest/scan/proc.h"
#include "shared/session/program.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int spawner(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                    const posix_spawnattr_t *attributes, char *const arguments[],
                    char *const environment[]);

/* Older headers lack these. */
#if !__GLIBC_PREREQ(2, 39)
spawner pidfd_spawn, pidfd_spawnp;
#endif
#if !__GLIBC_PREREQ(2, 34)
int execveat(int fd, const char *path, char *const arguments[], char *const environment[],
             int flags);
#endif

/* Where the loader would complain about the runtime, it is left out. */
static struct preload preload_for(const char *path)
{
	const char *library = recording.session->runtime_path;
	bool loadable = kernel_call(SYS_faccessat, AT_FDCWD, library, R_OK) == 0 &&
	                program_kind_of(path) == PROGRAM_ORDINARY;

	return (struct preload){ library, loadable ? recording.session_value : NULL,
		                 loadable && recording.session->mode == MODE_DEBUG };
}

/* Mapped, since a child of clone may have a stack of one page, as in GoogleTest's death tests. */
struct launch_room {
	char path[PATH_MAX];
	char *environment[];
};

/* NULL without memory. */
static struct launch_room *map_room(char *const environment[])
{
	struct thread *thread = thread_enter();

	if (!thread)
		return NULL;
	struct launch_room *room = pages_map(
		sizeof *room + environment_room(environment, recording.session->runtime_path));

	/* An exec in a child of vfork leaves it to the parent, so the next such child unmaps it. */
	if (!process_is_current()) {
		pages_unmap(thread->room_of_vfork);
		thread->room_of_vfork = room;
	}
	thread_leave(thread);
	return room;
}

static void unmap_room(struct launch_room *room)
{
	if (process_is_current())
		pages_unmap(room);
}

/* Without room the image may start unrecorded, which the recorder notices. */
static char *const *environment_for(struct launch_room *room, char *const environment[])
{
	if (!room)
		return environment;
	struct preload preload = preload_for(room->path);

	return environment_suits(environment, &preload)
	               ? environment
	               : environment_with(environment, &preload, room->environment);
}

/*
 * Leaves the runtime before the exec. After an exec in a child of vfork, the parent carries on with
 * this thread's memory as the child left it.
 */
static void announce_launch(enum message_kind kind, struct launch_message launch, const char *path)
{
	struct thread *thread = thread_enter();

	if (!thread)
		return;
	if (kind == MESSAGE_LAUNCH && (int)launch.pid == process.pid)
		coverage_log(thread->log);
	log_message(thread->log, kind, &launch, sizeof launch, path);
	/* Our own file may be deleted next, and the recorder has yet to open it. */
	if (kind == MESSAGE_LAUNCH && (int)launch.pid == process.pid)
		log_sync(thread->log);
	thread_leave(thread);
}

static bool is_recorded(void)
{
	runtime_start();
	return settings.is_active && recording.session;
}

struct exec {
	enum {
		BY_PATH,
		BY_SEARCH,
		BY_DESCRIPTOR
	} how;
	const char *name;
	char *const *arguments;
	int fd, flags;
};

static int exec_as_asked(const struct exec *exec, char *const environment[])
{
	if (exec->how == BY_PATH)
		return ORIGINAL(execve)(exec->name, exec->arguments, environment);
	if (exec->how == BY_SEARCH)
		return ORIGINAL(execvpe)(exec->name, exec->arguments, environment);
	errno = (int)-kernel_call(SYS_execveat, exec->fd, exec->name, exec->arguments, environment,
	                          exec->flags);
	return -1;
}

static void locate(const struct exec *exec, char path[PATH_MAX])
{
	char link[32];

	if (exec->how != BY_DESCRIPTOR || exec->fd == AT_FDCWD || exec->name[0] == '/') {
		program_locate(exec->name, exec->how == BY_SEARCH, path);
		return;
	}
	snprintf(link, sizeof link, "/proc/self/fd/%d", exec->fd);
	long length = kernel_call(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);

	length = length < 0 ? 0 : length;
	snprintf(path + length, (size_t)(PATH_MAX - length), "%s%s", *exec->name ? "/" : "",
	         exec->name);
}

static int follow_exec(const struct exec *exec, char *const environment[])
{
	if (!is_recorded() || !exec->name)
		return exec_as_asked(exec, environment);
	struct launch_room *room = map_room(environment);
	struct launch_message launch = { session_stamp(recording.session),
		                         (uint32_t)kernel_call(SYS_getpid) };
	const char *path = room ? room->path : exec->name;

	if (room)
		locate(exec, room->path);
	/* A program may try each folder of its PATH in turn. */
	if (exec->how == BY_DESCRIPTOR || kernel_call(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
		ending_before_exec();
	announce_launch(MESSAGE_LAUNCH, launch, path);
	exec_as_asked(exec, environment_for(room, environment));
	announce_launch(MESSAGE_LAUNCH_FAILED, launch, NULL);
	unmap_room(room);
	return -1;
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
	return follow_exec(&(struct exec){ BY_PATH, path, arguments, 0, 0 }, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
	return follow_exec(&(struct exec){ BY_PATH, path, arguments, 0, 0 }, environ);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	return follow_exec(&(struct exec){ BY_SEARCH, name, arguments, 0, 0 }, environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
	return follow_exec(&(struct exec){ BY_SEARCH, name, arguments, 0, 0 }, environ);
}

EXPORTED int execveat(int fd, const char *path, char *const arguments[], char *const environment[],
                      int flags)
{
	return follow_exec(&(struct exec){ BY_DESCRIPTOR, path, arguments, fd, flags },
	                   environment);
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
	return follow_exec(&(struct exec){ BY_DESCRIPTOR, "", arguments, fd, AT_EMPTY_PATH },
	                   environment);
}

static int follow_exec_list(struct exec exec, const char *first, va_list rest, bool has_environment)
{
	va_list counting;
	size_t count = 1;

	va_copy(counting, rest);
	while (first && va_arg(counting, char *))
		count++;
	va_end(counting);
	char **arguments = alloca((count + 1) * sizeof *arguments);

	arguments[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = first ? va_arg(rest, char *) : NULL;
	exec.arguments = arguments;
	return follow_exec(&exec, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_EXEC(function, lookup, has_environment)                                        \
	EXPORTED int function(const char *name, const char *first, ...)                            \
	{                                                                                          \
		va_list rest;                                                                      \
                                                                                                   \
		va_start(rest, first);                                                             \
		follow_exec_list((struct exec){ .how = (lookup), .name = name }, first, rest,      \
		                 has_environment);                                                 \
		va_end(rest);                                                                      \
		return -1;                                                                         \
	}

DEFINE_LIST_EXEC(execl, BY_PATH, false)
DEFINE_LIST_EXEC(execle, BY_PATH, true)
DEFINE_LIST_EXEC(execlp, BY_SEARCH, false)

struct spawn {
	spawner *original;
	bool searches;
	bool gives_pidfd; /* in place of a pid */
	const char *name;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
	char *const *arguments;
};

/* 0 if the kernel does not tell. */
static uint32_t pid_of_pidfd(int pidfd)
{
	static const char label[] = "\nPid:\t";
	char name[32];
	char text[256];

	snprintf(name, sizeof name, PROC_DESCRIPTOR_LIST "/%d", pidfd);
	const char *at = proc_read_task(0, name, text, sizeof text) ? strstr(text, label) : NULL;

	if (!at)
		return 0;
	at += strlen(label);
	return (uint32_t)proc_number(&at, 10);
}

static int spawn_in_room(const struct spawn *spawn, struct launch_room *room, int *result,
                         char *const environment[])
{
	struct launch_message launch = { session_stamp(recording.session), 0 };
	int child;

	if (room)
		program_locate(spawn->name, spawn->searches, room->path);
	int error = spawn->original(&child, spawn->name, spawn->actions, spawn->attributes,
	                            spawn->arguments, environment_for(room, environment));

	if (error)
		return error;
	launch.pid = spawn->gives_pidfd ? pid_of_pidfd(child) : (uint32_t)child;
	if (result)
		*result = child;
	else if (spawn->gives_pidfd)
		kernel_call(SYS_close, child);
	if (launch.pid)
		announce_launch(MESSAGE_LAUNCH, launch, room ? room->path : spawn->name);
	return 0;
}

static int follow_spawn(const struct spawn *spawn, int *result, char *const environment[])
{
	if (!spawn->original)
		return ENOSYS;
	if (!is_recorded())
		return spawn->original(result, spawn->name, spawn->actions, spawn->attributes,
		                       spawn->arguments, environment);
	struct launch_room *room = map_room(environment);
	int error = spawn_in_room(spawn, room, result, environment);

	unmap_room(room);
	return error;
}

#define DEFINE_SPAWN(function, original, searches, gives_pidfd)                                    \
	EXPORTED int function(int *result, const char *name,                                       \
	                      const posix_spawn_file_actions_t *actions,                           \
	                      const posix_spawnattr_t *attributes, char *const arguments[],        \
	                      char *const environment[])                                           \
	{                                                                                          \
		runtime_start();                                                                   \
		struct spawn spawn = { original(function), searches, gives_pidfd, name, actions,   \
			               attributes,         arguments };                            \
                                                                                                   \
		return follow_spawn(&spawn, result, environment);                                  \
	}

DEFINE_SPAWN(posix_spawn, ORIGINAL, false, false)
DEFINE_SPAWN(posix_spawnp, ORIGINAL, true, false)
DEFINE_SPAWN(pidfd_spawn, FIND_ORIGINAL, false, true)
DEFINE_SPAWN(pidfd_spawnp, FIND_ORIGINAL, true, true)

/* system and popen start the shell inside libc, with `environ`. */
static bool lend_for_shell(void)
{
	if (!is_recorded())
		return false;
	struct preload preload = preload_for("/bin/sh");

	return lent_environment_begin(&preload);
}

EXPORTED int system(const char *command)
{
	bool is_lent = lend_for_shell();
	int status = ORIGINAL(system)(command);

	if (is_lent)
		lent_environment_end();
	return status;
}

/* 0 if the kernel does not tell. */
static uint32_t youngest_child(void)
{
	char list[1024];
	uint32_t pid = 0;

	if (!proc_read_task(0, "children", list, sizeof list) || strlen(list) == sizeof list - 1)
		return 0;
	for (const char *at = list; *at; at += *at != '\0')
		pid = (uint32_t)proc_number(&at, 10);
	return pid;
}

/* The shell is announced, since the program may end before the shell has joined the session. */
EXPORTED FILE *popen(const char *command, const char *mode)
{
	struct launch_message launch = { is_recorded() ? session_stamp(recording.session) : 0, 0 };
	bool is_lent = lend_for_shell();
	FILE *stream = ORIGINAL(popen)(command, mode);

	if (is_lent)
		lent_environment_end();
	if (stream && launch.stamp && (launch.pid = youngest_child()))
		announce_launch(MESSAGE_LAUNCH, launch, "/bin/sh");
	return stream;
}
