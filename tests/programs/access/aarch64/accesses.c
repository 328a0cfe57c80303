/* Each form of load and store. Aligned loads that begin in the block are allowed, so few are loads.
 */
#include "edge.h"

/* clang-format off */
STEP(byte) { AT_EDGE(6, "ldrb w12, [%0, #5]"); } /* finds overflow */
STEP(signed_half) { AT_EDGE(8, "ldrsh x12, [%0, #6]"); } /* finds overflow */
STEP(far) { AT_EDGE(8008, "str x12, [%0, #8000]"); } /* finds overflow */
STEP(unscaled) { AT_EDGE(-13, "stur w12, [%0, #-17]"); } /* finds overflow */
STEP(pre_indexed) { AT_EDGE(24, "str x12, [%0, #16]!"); } /* finds overflow */
STEP(post_indexed) { AT_EDGE(8, "str x12, [%0], #16"); } /* finds overflow */
STEP(indexed) { AT_EDGE(4, "ldrsb w12, [%0, x9]"); } /* finds overflow */
STEP(scaled) { AT_EDGE(32, "str x12, [%0, x9, lsl #3]"); } /* finds overflow */
STEP(extended) { AT_EDGE(-8, "str w12, [%0, w10, sxtw #2]"); } /* finds overflow */
STEP(vector) { AT_EDGE(48, "str q0, [%0, #32]"); } /* finds overflow */
STEP(vector_indexed) { AT_EDGE(64, "str q0, [%0, x9, lsl #4]"); } /* finds overflow */
STEP(double) { AT_EDGE(16, "str d0, [%0, #8]"); } /* finds overflow */
STEP(pair) { AT_EDGE(-16, "stp x12, x13, [%0, #-32]"); } /* finds overflow */
STEP(pair_post_indexed) { AT_EDGE(8, "stp w12, w13, [%0], #16"); } /* finds overflow */
STEP(vector_pair) { AT_EDGE(64, "stp q0, q1, [%0, #32]!"); } /* finds overflow */
STEP(three_vectors) { AT_EDGE(48, "ld1 {v0.16b-v2.16b}, [%0]"); } /* finds overflow */
STEP(interleaved) { AT_EDGE(32, "st4 {v0.8b-v3.8b}, [%0], x9"); } /* finds overflow */
STEP(lanes) { AT_EDGE(16, "st2 {v0.d, v1.d}[1], [%0]"); } /* finds overflow */
STEP(replicated) { AT_EDGE(6, "ld3r {v0.4h-v2.4h}, [%0]"); } /* finds overflow */
STEP(release) { AT_EDGE(4, "stlr w12, [%0]"); } /* finds overflow */
STEP(exclusive) { AT_EDGE(8, "1: ldxr x12, [%0]; stxr w13, x12, [%0]; cbnz w13, 1b"); } /* finds overflow */
STEP(exclusive_pair) { AT_EDGE(16, "1: ldxp x12, x13, [%0]; stxp w14, x12, x13, [%0]; cbnz w14, 1b"); } /* finds overflow */
STEP(by_scratch_registers) { AT_EDGE(4, "mov x17, %0; mov x16, x9; strb wzr, [x17, x16]"); } /* finds overflow */
STEP(by_link_register) { AT_EDGE(1, "mov x30, %0; ldrb w30, [x30]"); } /* finds overflow */
/* clang-format on */
