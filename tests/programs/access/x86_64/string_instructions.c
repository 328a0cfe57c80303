/* The processor's string instructions, up to the edge of a block of 24 bytes. */
#include "../excess.h"

static char outside[64];

#define RUN(instruction, offset, to, from, count)                                                  \
	char *block = calloc(24, 1) + (offset);                                                    \
	void *rdi = (to);                                                                          \
	void *rsi = (from);                                                                        \
	size_t rcx = (count);                                                                      \
                                                                                                   \
	__asm__ volatile("" instruction ""                                                         \
	                 : "+D"(rdi), "+S"(rsi), "+c"(rcx)                                         \
	                 : "a"(1)                                                                  \
	                 : "memory", "cc");                                                        \
	printf("%zu\n", rcx);                                                                      \
	free(block - (offset));                                                                    \
	memset(outside, 0, sizeof outside)

/* clang-format off */
STEP(movs_to) { RUN("rep movsb", 0, block, outside, 24 + excess); } /* finds overflow */
STEP(movs_from) { RUN("rep movsq", 0, outside, block, 3 + excess); } /* finds overflow */
STEP(movs_once) { RUN("movsb", 23, outside, block + excess, 0); } /* finds overflow */
STEP(movs_down) { RUN("std; rep movsb; cld", 23, block, outside + 40, 24 + excess); } /* finds underflow */
STEP(stos) { RUN("rep stosl", 0, block, NULL, 6 + excess); } /* finds overflow */
STEP(stos_nothing) { RUN("rep stosb", 24, block, NULL, excess); } /* finds overflow */
STEP(lods) { RUN("push %%rax; lodsb; pop %%rax", 23, NULL, block + excess, 0); } /* finds overflow */
STEP(scas) { RUN("repne scasb", 0, block, NULL, 24 + excess); } /* finds overflow */
STEP(scas_words) { RUN("repne scasw", 0, block, NULL, 12 + excess); } /* finds overflow */
STEP(scas_down) { RUN("std; repne scasb; cld", 23, block, NULL, 24 + excess); } /* finds underflow */
STEP(cmps) { RUN("repe cmpsb", 0, outside, block, 24 + excess); } /* finds overflow */
STEP(scas_stops_inside) { RUN("repne scasb", 0, (block[23] = 1, block), NULL, -1); }
STEP(cmps_stops_inside) { RUN("repe cmpsb", 0, (block[23] = 1, block), outside, 60); }
/* clang-format on */
