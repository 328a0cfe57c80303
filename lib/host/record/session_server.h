/* The recorder's end of the session. */
#pragma once

#include "host/record/record.h"
#include "shared/session/session.h"

struct session_host {
	struct session *session;
	int memory; /* or -1 */
	int socket; /* or -1 */
	char value[SESSION_VALUE_SIZE];
};

bool host_open(struct session_host *host, const struct record_options *options,
               struct failure *failure);
/* Processes that are still running go on, and log no more. */
void host_close(struct session_host *host);

/* Hands the session to those that have asked on the socket, and know the secret. */
void host_answer_requests(const struct session_host *host);
/* Later than every entry that is in a ring now. */
uint64_t host_stamp(const struct session_host *host);
/* Returns at once if the doorbell has rung since it read `rings`. */
void host_sleep(const struct session_host *host, uint32_t rings, long microseconds);
