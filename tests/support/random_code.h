/* Random code whose results depend on no address, for programs/access/runs_random_code.c. */
#pragma once

#include <stdint.h>

/* Writes assembly for the processor at hand. Flags may pass into calls and out of them. */
void write_random_code(const char *path, uint64_t seed);
