/* Writes one fragment into an arena: its instructions, and the positions that explain them. */
#pragma once

#include "guest/access/code_cache.h"

#include <string.h>

struct emitter {
	struct arena *arena;
	struct fragment *fragment;
	uint8_t *at;
	uintptr_t pc; /* of the original instruction at hand */
};

struct emitter emitter_begin(struct arena *arena, uintptr_t pc);
struct fragment *emitter_end(struct emitter *emitter);

/* What is emitted from here on is in that state, at `emitter->pc`. */
void emit_position(struct emitter *emitter, unsigned state);
/* The same, where a branch of that kind may enter. */
void emit_entry(struct emitter *emitter, unsigned state, enum entry_kind kind);

static inline void emit_bytes(struct emitter *emitter, const void *bytes, size_t size)
{
	memcpy(emitter->at, bytes, size);
	emitter->at += size;
}

static inline void emit_32(struct emitter *emitter, uint32_t value)
{
	emit_bytes(emitter, &value, sizeof value);
}
