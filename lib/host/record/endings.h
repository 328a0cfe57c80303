/* How each process of a run ended. */
#pragma once

#include "host/record/recorder.h"

/* Marks those that have died. Call before the drain that takes their last entries. */
void endings_notice(struct recorder *recorder);
/* After that drain: finishes them. With `all`, also those that still run. */
void endings_finish(struct recorder *recorder, bool all);
