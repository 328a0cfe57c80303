/* Numbers as users type them. Allocates nothing, so that the runtime can use it too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or hexadecimal after 0x. */
bool parse_count(const char *text, uint64_t *value);
/* The same, but not 0. */
bool parse_positive(const char *text, uint64_t *value);
/* 4096, 64K, 1.5MiB, 2gb: every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
