/*
 * How `heaptrace snapshot` talks to a recorder: it sends a pid, and gets an answer for each process
 * that the pid stands for. No answer means that the pid is not this recorder's.
 */
#pragma once

#include "shared/session/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* With the recorder's pid: the name of the session's memory, in every recorded process's maps. */
#define SESSION_MEMORY_PREFIX "heaptrace-recorder-"

struct snapshot_answer {
	uint32_t number; /* 0 if this process gave none */
	uint32_t pid;
	char text[PATH_MAX]; /* the trace's path; else why there is no snapshot */
};

/* Returns the address's length. It is abstract, so it leaves no file behind. */
static inline socklen_t snapshot_address(pid_t recorder, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
	                      SESSION_MEMORY_PREFIX "%d-%" PRIu64, recorder, own_pid_namespace());

	return (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
}

/* Who is at the other end; -1 in each field if that is unknown. */
static inline struct ucred snapshot_peer(int socket)
{
	struct ucred peer = { -1, (uid_t)-1, (gid_t)-1 };
	socklen_t size = sizeof peer;

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer;
}
