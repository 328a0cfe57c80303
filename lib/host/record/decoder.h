/*
 * The instruction decoder that the runtime loads. ZYDIS=no builds no_decoder.c instead, and
 * ZYDIS=bundled builds bundled_decoder.c.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

extern const bool decoder_is_built_in;

/* The file of the Zydis 4 library that goes with this program; else `path` is made empty. */
void decoder_find(char path[PATH_MAX]);
