/* Samples the resident size of the recorded processes, from outside. */
#pragma once

#include "host/record/recorder.h"

/* After each round: samples those whose turn it is. */
void resident_poll(struct recorder *recorder);
/* Samples it now. */
void resident_sample(struct recorder *recorder, struct process *process);
/* The process's own word, as it begins to end. No sample follows. */
void resident_take_last(struct recorder *recorder, struct process *process,
                        const struct resident_message *message);
