/*
 * Whether the flags matter before an instruction, so that its test must keep them.
 *
 * The calling convention lets no flag cross a call or a return, but hand-written assembly may
 * pass one. That shows where the flag is read: just after the call, or at the callee's start.
 * Both are looked at before the callee first runs.
 */
#pragma once

#include "guest/access/x86_64/source.h"

bool flags_are_live(const struct source *source, size_t index);

/*
 * For a call. If the code after it reads a flag that the callee returns, from now on the flags
 * count as live at the calls and returns around that callee. Gives that range if it is new, since
 * the copies already made of it are void; else an empty one.
 */
struct range flags_note_call(const struct source *source, size_t index);
