#include "shared/system/glibc.h"

#include <cpuid.h>

/* From glibc 2.33 on. Its entry 0 begins with the four registers of the processor's leaf 1. */
__attribute__((weak)) const unsigned *__x86_get_cpuid_feature_leaf(unsigned entry);

bool glibc_cpu_has_crc32_and_xsave(void)
{
	const unsigned wanted = bit_SSE4_2 | bit_OSXSAVE;
	unsigned asked[4] = { 0 };

	if (!__x86_get_cpuid_feature_leaf)
		__cpuid(1, asked[0], asked[1], asked[2], asked[3]);
	const unsigned *leaf =
		__x86_get_cpuid_feature_leaf ? __x86_get_cpuid_feature_leaf(0) : asked;

	return (leaf[2] & wanted) == wanted;
}
