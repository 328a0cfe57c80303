/* Checks the memory that the kernel reads and writes for a system call of copied code. */
#pragma once

#include "shared/system/cpu.h"

/* What the kernel is to read. Checked afterwards, another thread might have freed it by right. */
void system_call_check_before(const struct system_call *call, const struct instruction_site *site);
/* What the kernel has really written. A buffer may be smaller than it is said to be, if that fits.
 */
void system_call_check_after(const struct system_call *call, const struct instruction_site *site);
