/* The words for holders that all formats share. Results that are not const are the caller's. */
#pragma once

#include "host/analysis/profile/holders.h"

/* "Who keeps the memory alive at snapshot 2", "Which holders grew from snapshot 1 to the end". */
char *holders_heading(const struct holder_table *table, bool is_growth);

extern const char holders_missing_advice[];
