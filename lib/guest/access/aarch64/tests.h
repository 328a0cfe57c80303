/*
 * The test that goes before a load or a store. Guards hold 0xFD and freed bytes 0xDD, so an access
 * can be stray only if it meets one of those values, and only then is the heap asked.
 *
 *     push a spill;  ldrb w17, [the access's last byte];  orr w17, w17, #0x20
 *     sub x17, x17, #0xFD;  cbz x17, the rare half;  pop the spill;  the instruction
 */
#pragma once

#include "guest/access/aarch64/emitter.h"

/* Follows a position in STATE_TEST. Gives its last instruction, where the rare half comes back. */
uint8_t *emit_test(struct emitter *emitter, struct access access);
/* After the fragment's last instruction, for the test from `start` to `last`. */
void emit_rare_half(struct emitter *emitter, uint32_t instruction, uint8_t *start,
                    const uint8_t *last);
