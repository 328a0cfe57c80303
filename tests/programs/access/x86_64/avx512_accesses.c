/* Vectors that reach out of a block of five numbers, where only selected elements count. */
#include "../excess.h"

#include <immintrin.h>

static volatile __m512i sink;

#define FIRST(count) ((1ULL << ((count) + excess)) - 1)
#define RUN(statement)                                                                             \
	int *block = calloc(5, sizeof *block);                                                     \
	__m512i indices = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15); \
                                                                                                   \
	statement;                                                                                 \
	free(block)

/* clang-format off */
STEP(load) { RUN(sink = _mm512_maskz_loadu_epi8(FIRST(19), (char *)block + 1)); } /* finds overflow */
STEP(store) { RUN(_mm512_mask_storeu_epi32(block, FIRST(5), indices)); } /* finds overflow */
STEP(store_before) { RUN(_mm512_mask_storeu_epi32(block - 2, 0xC >> excess, indices)); } /* finds underflow */
STEP(gather) { RUN(sink = _mm512_mask_i32gather_epi32(indices, FIRST(5), indices, block, 4)); } /* finds overflow */
STEP(scatter) { RUN(_mm512_mask_i32scatter_epi32(block, FIRST(5), indices, indices, 4)); } /* finds overflow */
STEP(compress) { RUN(_mm512_mask_compressstoreu_epi32(block, FIRST(5) << 7, indices)); } /* finds overflow */
STEP(selects_nothing) { RUN(_mm512_mask_storeu_epi32(block + 5, 0, indices)); }
/* clang-format on */
