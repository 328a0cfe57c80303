/* The atomic instructions of Armv8.1 and later. */
#include "edge.h"

/* clang-format off */
STEP(add) { AT_EDGE(8, "ldaddal x12, x13, [%0]"); } /* finds overflow */
STEP(swap) { AT_EDGE(2, "swph w12, w13, [%0]"); } /* finds overflow */
STEP(compare_and_swap) { AT_EDGE(4, "cas w12, w13, [%0]"); } /* finds overflow */
STEP(pair) { AT_EDGE(16, "casp x12, x13, x14, x15, [%0]"); } /* finds overflow */
STEP(acquire) { AT_EDGE(1, "ldaprb w12, [%0]"); } /* finds overflow */
STEP(unscaled) { AT_EDGE(-4, "stlur w12, [%0, #-8]"); } /* finds overflow */
/* clang-format on */
