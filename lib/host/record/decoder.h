/*
 * The instruction decoder that the runtime loads on x86-64. ZYDIS=bundled builds bundled_decoder.c
 * instead. ZYDIS=no builds no_decoder.c, and so does AArch64, where the runtime needs no library.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

extern const bool decoder_is_built_in;

/* The file of the Zydis 4 library that goes with this program; else `path` is made empty. */
void decoder_find(char path[PATH_MAX]);
