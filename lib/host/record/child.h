/* Starts the first process as a shell would, and passes on the signals that are sent to us. */
#pragma once

#include "host/record/session_server.h"

#include <sys/types.h>

/* Asked before the output is opened, so that a mistyped name costs no old trace. */
bool child_exists(const char *name, int *status, struct failure *failure);
/* The child's pid, or -1 with `*status` set as env(1) would. */
pid_t child_start(const struct session_server *server, char *const command[], int *status,
                  struct failure *failure);
/* True once, when it has ended; gives waitpid's status. */
bool child_reap(int *wait_status);
/* Whether a signal has asked us to stop since the child ended. */
bool child_stop_requested(void);
/* Whether SIGINT was sent to our whole process group while the child ran, as by Ctrl-C. */
bool child_group_was_interrupted(void);
/* For a recording without a child, so that child_stop_requested() tells of Ctrl-C. */
void child_take_signals(const struct session_server *server);
/* Gives the signals their earlier actions back. */
void child_release_signals(void);
