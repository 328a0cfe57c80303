/*
 * The bytes of a block's guards or fill that reported writes have changed. Checks pass over them,
 * and so can still find other damage to the same block.
 */
#pragma once

#include "shared/heap/span.h"

/* If there is no room to note the range, the parts that it touches are marked as reported. */
void known_damage_add(struct slot_ref ref, struct range written);
/* One range that covers them all; empty if there are none. */
struct range known_damage_of(const struct header *header);
