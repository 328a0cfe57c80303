/* Turns accesses outside the live blocks into errors, one for each mistake. */
#pragma once

#include "shared/system/cpu.h"

#include <stddef.h>

/*
 * Call it from outside the runtime, before the access is made, if a byte of the range is not valid.
 * `site.pc` is the instruction's address plus one. Keeps errno.
 */
void stray_access_report(struct instruction_site site, uintptr_t address, size_t size,
                         bool is_write);
