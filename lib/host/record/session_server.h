/* Creates the session, the memory that recorded processes log into, and hands it to them. */
#pragma once

#include "host/record/options.h"
#include "host/util/failure.h"
#include "shared/session/session.h"

struct session_server {
	struct session *session;
	int memory; /* or -1 */
	int socket; /* or -1 */
	char value[SESSION_VALUE_SIZE];
};

bool session_server_open(struct session_server *server, const struct record_options *options,
                         struct failure *failure);
/* Processes that are still running go on, and log no more. */
void session_server_close(struct session_server *server);

/* Hands the session to those that have asked on the socket, and know the secret. */
void session_server_answer(const struct session_server *server);
/* Later than every entry that is in a ring now. */
uint64_t session_server_stamp(const struct session_server *server);
/* Returns at once if session->doorbell no longer has the value `doorbell`. */
void session_server_sleep(const struct session_server *server, uint32_t doorbell,
                          long microseconds);
