/* The words for the model's enums in dumps, which imports read back. */
#pragma once

#include "host/trace/model.h"

extern const char *const note_names[NOTE_KIND_COUNT];
extern const char *const resident_part_names[RESIDENT_PARTS];
extern const char *const ending_names[ENDING_COUNT];
extern const char *const region_names[REGION_COUNT];

/* Takes an enum access_checks. */
const char *access_check_name(unsigned accesses);
