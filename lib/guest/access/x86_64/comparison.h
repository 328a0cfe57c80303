/* Begins a copy of code that may change: compares a checksum of the original with what it was. */
#pragma once

#include "guest/access/x86_64/emitter.h"
#include "guest/access/x86_64/source.h"

/* It is the fragment's only entry, and leaves by a STUB_STALE if they differ. */
void emit_comparison(struct emitter *emitter, const struct source *source);
