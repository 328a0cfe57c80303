/* Vectors that reach out of a block of five numbers, where only selected elements count. */
#include "../excess.h"

#include <immintrin.h>

static volatile __m256i sink;

#define RUN(statement)                                                                             \
	int *block = calloc(5, sizeof *block);                                                     \
	__m256i indices = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);                               \
	__m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(5 + excess), indices);                 \
                                                                                                   \
	statement;                                                                                 \
	free(block)

/* clang-format off */
STEP(load) { RUN(sink = _mm256_maskload_epi32(block + 1, _mm256_permutevar8x32_epi32(mask, _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 7)))); } /* finds overflow */
STEP(store) { RUN(_mm256_maskstore_epi32(block, mask, indices)); } /* finds overflow */
STEP(gather) { RUN(sink = _mm256_mask_i32gather_epi32(indices, block, indices, mask, 4)); } /* finds overflow */
STEP(gather_below) { RUN(sink = _mm256_i32gather_epi32(block, _mm256_set1_epi32(-excess), 4)); } /* finds underflow */
STEP(whole_vector) { RUN(_mm_storeu_si128((void *)(block + 1 + excess), _mm_setzero_si128())); } /* finds overflow */
STEP(begins_before) { RUN(_mm_storeu_si128((void *)(block - excess), _mm_setzero_si128())); } /* finds underflow */
/* clang-format on */
