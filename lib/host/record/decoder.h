/* The instruction decoder that the runtime loads. `make ZYDIS=no` builds no_decoder.c instead. */
#pragma once

#include <limits.h>
#include <stdbool.h>

extern const bool decoder_is_built_in;

/* The file of the Zydis 4 library that this program is linked with; else `path` is made empty. */
void decoder_find(char path[PATH_MAX]);
