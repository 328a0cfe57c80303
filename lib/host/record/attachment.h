/* Records a process that was started without us. */
#pragma once

#include "host/record/recorder.h"

/* Loads our library into the process, unless it is there. Close the attachment either way. */
bool attachment_open(struct recorder *recorder, struct failure *failure);
/* Makes the process join the session. It may need `drain` to be called meanwhile. */
bool attachment_begin(struct recorder *recorder, void (*drain)(void *recorder),
                      struct failure *failure);
/* In place of tree_start(): the process cannot trust its own copy of its arguments. */
void attachment_start_process(struct recorder *recorder, struct process *process);
/* After each round. If it is, the process has been given its ending. */
bool attachment_is_over(struct recorder *recorder);
void attachment_close(struct recorder *recorder);
