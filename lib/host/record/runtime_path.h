#pragma once

#include "host/util/failure.h"

#include <limits.h>

/* The runtime that was installed with this executable, under a name that LD_PRELOAD can hold. */
bool runtime_path_find(char path[PATH_MAX], struct failure *failure);
