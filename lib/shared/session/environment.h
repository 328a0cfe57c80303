/* How a new program image finds the runtime and the session. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Its value is "PID:FD:SHMID:SECRET". The session is the recorder's descriptor FD or, where a
 * limit on file sizes rules that out, a System V segment. A process that has lost the right to
 * open FD sends SECRET to the recorder's socket, and gets the descriptor back.
 */
#define SESSION_VARIABLE "HEAPTRACE_SESSION"
#define SESSION_SOCKET_PREFIX "heaptrace-"
#define PRELOAD_VARIABLE "LD_PRELOAD"

enum {
	SESSION_SECRET_LENGTH = 32,
	/* The socket is named after this much of the secret; the rest stays secret. */
	SESSION_SOCKET_LENGTH = 8,
	SESSION_VALUE_SIZE = 3 * 12 + SESSION_SECRET_LENGTH + 1
};

/* Whether the entry is that of the variable. */
bool environment_defines(const char *entry, const char *name);
/* The value of the variable, or NULL. `environment` may be NULL. */
const char *environment_find(char *const environment[], const char *name);

struct preload {
	const char *runtime;
	const char *session;  /* NULL takes the runtime out of LD_PRELOAD instead */
	bool turns_pools_off; /* GLib and Python are told to use malloc, unless the user has a say
	                       */
};

/* Whether the environment will do as it is. */
bool environment_suits(char *const environment[], const struct preload *preload);
/* The bytes that environment_with() needs at most. */
size_t environment_room(char *const environment[], const char *runtime);
/* Builds the changed copy in `room`. Allocates nothing, so it is safe after vfork. */
char **environment_with(char *const environment[], const struct preload *preload, void *room);

struct sockaddr_un;

/* Returns the address's length. */
unsigned session_socket_address(const char *secret, struct sockaddr_un *address);
