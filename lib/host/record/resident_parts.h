/* Tells what a process's resident memory is made of. */
#pragma once

#include "host/record/recorder.h"

/* Sets the sample's parts, and its size to their sum. False if /proc does not tell. */
bool resident_parts_measure(const struct process *process, const struct session *session,
                            struct resident_sample *sample);
