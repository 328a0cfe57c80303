/* Drains all processes, on as many threads as their backlog can keep busy. */
#pragma once

#include "host/record/recorder.h"

/* As drain_process(), for each. */
size_t drain_round(struct recorder *recorder, uint64_t limit);
