/* Who keeps the memory alive, and which holders grew, as JSON. */
#pragma once

#include "host/analysis/profile/holders.h"
#include "host/json/json.h"

/* Adds "retained", "retained_growth" and "retained_scan" to a profile. */
void json_put_holders(struct json_object *profile, const struct holders *holders, uint64_t top);
