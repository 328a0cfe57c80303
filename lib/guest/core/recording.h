/* This process's part in the recorder's session. */
#pragma once

#include "shared/session/session.h"

struct recording {
	struct session *session; /* NULL if the process is not being recorded */
	uint32_t process;        /* its number in the session */
	bool pid_is_foreign;     /* it is in another pid namespace than the recorder */
	uint64_t pid_namespace;
	uint64_t inherited_requests;            /* those up to this one are from before its fork */
	uint32_t attachments;                   /* how many recorders have attached to it */
	char session_value[SESSION_VALUE_SIZE]; /* of SESSION_VARIABLE, to pass on at exec */
};

extern struct recording recording;

/* Maps the session with that value of SESSION_VARIABLE. NULL if it cannot. */
struct session *recording_map_session(const char *value);
/* Maps the session that the environment names, and keeps no descriptor. False if it cannot. */
bool recording_join(char *const environment[]);
/* A number for a new process, or 0 without a session. */
uint32_t recording_new_process(void);
/* Makes the calling process the one with that number. */
void recording_become(uint32_t number);

/* The one that the recorder started, also after an exec. */
bool recording_is_first_process(void);
