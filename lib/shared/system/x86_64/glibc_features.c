#include "shared/system/glibc.h"

#include <sys/platform/x86.h>

bool glibc_cpu_has_crc32_and_xsave(void)
{
	return CPU_FEATURE_PRESENT(SSE4_2) && CPU_FEATURE_PRESENT(OSXSAVE);
}
