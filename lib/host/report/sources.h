/* The user's source files, as they are on this machine. */
#pragma once

#include "host/stacks/stack.h"
#include "host/util/source_file.h"

/* Starts zeroed. */
struct sources {
	struct id_map index;
	ARRAY(struct source_file) files; /* empty for one that is gone or has changed */
};

/* The frame's line, trimmed, if the file is as it was recorded; else NULL. The caller frees it. */
char *source_line(struct sources *sources, const struct frame *frame);
/* Likewise any line of that file, with its indentation. */
char *source_line_at(struct sources *sources, const struct frame *frame, uint32_t number);
void sources_free(struct sources *sources);

/* The frame's file relative to `folder`, or NULL if it lies elsewhere. The caller frees it. */
char *source_path_within(const struct frame *frame, const char *folder);
