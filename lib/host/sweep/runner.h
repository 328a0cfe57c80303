/* Records a command several times at once, each in a session of its own and under a time limit. */
#pragma once

#include "host/record/record.h"

#include <signal.h>
#include <stddef.h>

struct run {
	size_t tag; /* the caller's */
	char *trace;
	int output;              /* a file with all that it printed */
	struct failure *failure; /* of the recording; its message is empty if there was none */
	double seconds;
	bool timed_out; /* then it was sent SIGABRT, which shows where it stood */

	pid_t pid; /* 0 unless it is running */
	double started, deadline;
};

struct runner {
	char *const *command;
	char *folder;
	struct run *runs;
	unsigned jobs, running;
	sigset_t awaited, earlier_mask;
	bool interrupted;
};

/* Holds back the signals that ask us to stop, until it is closed. */
bool runner_open(struct runner *runner, char *const command[], unsigned jobs,
                 struct failure *failure);
/* Kills what still runs, and removes the scratch files. */
void runner_close(struct runner *runner);

/* While `running` is below `jobs`. */
bool runner_start(struct runner *runner, struct record_options options, size_t tag,
                  double limit_seconds, struct failure *failure);
/* A run that has ended, valid until the next start. NULL if none is running, or on interruption. */
const struct run *runner_wait(struct runner *runner);
