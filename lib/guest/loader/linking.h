/* Which copy of the runtime serves a process that was linked with libheaptrace. */
#pragma once

#include "shared/base/compiler.h"
#include "shared/system/pages.h"

#include <link.h>
#include <stdbool.h>

/* The libraries carry a note of this name. Unlike a symbol, it shows in any executable. */
#define LIBRARY_NOTE "heaptrace"
/* Every preloaded copy exports this, and only the first in a process is used. */
#define RUNTIME_MARK "heaptrace_runtime_version"

struct library_note {
	ElfW(Nhdr) header;
	char name[ROUND_UP(sizeof LIBRARY_NOTE, 4)];
};

struct linking {
	bool is_chosen;   /* this copy may become active */
	bool has_library; /* some module is, or holds, libheaptrace */
	/* The module that the program's calls go to, if that is not ours. */
	const struct link_map *own_malloc;
	/* The search for the allocator to pass calls on to starts here. */
	const struct link_map *next;
	struct range loader; /* the code of ld.so; empty in a static program */
};

extern struct linking linking;

/* Fills that in, before anything else of the runtime runs. */
void linking_survey(void);
/* As dynamic_definer(), but passes over idle copies of the runtime. */
const struct link_map *linking_next_definer(const struct link_map *map, const char *name);

/* Only the libraries have this. */
extern __attribute__((weak, visibility("hidden"))) const struct library_note library_note;
/* Only libheaptrace.a has this: one of the few names that we need of a static library, or NULL. */
__attribute__((weak, visibility("hidden"))) void *archive_find(const char *name);
