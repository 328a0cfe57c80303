/* The system calls of copied code that matter to the copy itself. */
#pragma once

#include "shared/system/cpu.h"

enum system_call_plan {
	CALL_IN_GATE,  /* from where a debugger can walk the stack */
	CALL_IN_PLACE, /* in the copy, because it changes or shares the stack */
	CALL_EMULATED  /* it has its result */
};

enum system_call_plan system_call_prepare(struct system_call *call);
/* After a call that was made in the gate. */
void system_call_finish(void);
