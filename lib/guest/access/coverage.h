/* Which of the process's accesses were checked, for the report. Noting needs no lock. */
#pragma once

#include "guest/core/log.h"

/* Why accesses went unchecked. Those before LOSS_GENERATED_CODE make the verdict incomplete. */
enum coverage_loss {
	LOSS_NO_DECODER,
	LOSS_OLD_PROCESSOR,
	LOSS_SHADOW_STACK,
	LOSS_NO_EXECUTABLE_MEMORY,
	LOSS_DEBUGGER,
	LOSS_SINGLE_STEPPING,
	LOSS_DEVICE_MEMORY,
	LOSS_UNKNOWN_INSTRUCTION,
	LOSS_UNREADABLE_CODE,
	LOSS_LOAD_HARDENING,
	LOSS_GENERATED_STACK,
	LOSS_GENERATED_CODE,
	LOSS_EARLIER_THREADS,
	LOSS_RARE_VECTOR_ACCESSES,
	LOSS_COUNT
};

void coverage_note_start(void);
void coverage_note_loss(enum coverage_loss loss);
/* As the process ends, is replaced by exec, or is looked at by a snapshot. */
void coverage_log(struct log *log);
