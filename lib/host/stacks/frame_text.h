/* A frame as text. Results that are not const are the caller's to free. */
#pragma once

#include "host/stacks/stack.h"

static inline bool frame_has_line(const struct frame *frame)
{
	return frame->file && frame->line;
}

/* "libc.so.6", or "?". */
const char *frame_module_name(const struct frame *frame);
/* "FILE:88", with the file spelt as given; for a frame without a line, "libc.so.6+0x271c9". */
char *frame_location(const struct frame *frame, const char *file);
/* Its function, or else its location. `frame` may be NULL. */
char *frame_label(const struct frame *frame);
/* "load_row (table.c:88)", "strdup (libc.so.6)", or without a function just its location. */
char *frame_description(const struct frame *frame);
