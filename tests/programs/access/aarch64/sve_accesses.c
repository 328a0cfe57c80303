/* SVE's loads and stores, of which only the selected elements count. */
#include "edge.h"

/* clang-format off */
STEP(load) { AT_EDGE(12, "ptrue p1.s, vl3; ld1w z0.s, p1/z, [%0]"); } /* finds overflow */
STEP(widening) { AT_EDGE(8, "ptrue p1.d, vl1; ld1sh z0.d, p1/z, [%0, x9, lsl #1]"); } /* finds overflow */
STEP(narrowing) { AT_EDGE(5, "ptrue p1.s, vl2; st1b z0.s, p1, [%0, x9]"); } /* finds overflow */
STEP(vector_before) { AT_EDGE(0, "ptrue p1.b; st1d z0.d, p1, [%0, #-1, mul vl]"); } /* finds overflow */
STEP(structures) { AT_EDGE(18, "ptrue p1.h, vl3; ld3h {z0.h-z2.h}, p1/z, [%0]"); } /* finds overflow */
STEP(stored_structures) { AT_EDGE(40, "ptrue p1.d, vl1; st2d {z0.d, z1.d}, p1, [%0, x9, lsl #3]"); } /* finds overflow */
/* clang-format on */
