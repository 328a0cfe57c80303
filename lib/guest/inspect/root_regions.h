/* Tells the recorder what the roots' memory is: whose globals, thread-local data or frames. */
#pragma once

#include "guest/core/log.h"
#include "guest/scan/roots.h"

/* Call with the slow lock held and the world stopped, on the stack that the scan ran on. */
void root_regions_log(struct log *log, const struct root_sources *roots);
