/* How the recorder starts the runtime in a process that is already running. */
#pragma once

#include "shared/session/environment.h"

#include <stdint.h>

/* It lies beside the preloaded library. */
#define ATTACH_LIBRARY "libheaptrace-attach.so"
/* Its one exported function, which takes a struct attach_request. */
#define ATTACH_FUNCTION "heaptrace_attach"

enum attach_outcome {
	ATTACH_UNANSWERED,
	ATTACH_DONE,
	ATTACH_BUSY,       /* another recorder is attached */
	ATTACH_NO_SESSION, /* it is out of the process's reach, or of another version */
	ATTACH_NO_MEMORY
};

struct attach_request {
	uint32_t outcome; /* enum attach_outcome */
	char session_value[SESSION_VALUE_SIZE];
};
