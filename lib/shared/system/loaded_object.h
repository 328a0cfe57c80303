/* Which module holds an address. */
#pragma once

#include "shared/system/pages.h"

#include <link.h>

struct loaded_object {
	const struct link_map *map;
	struct range range;
	const void *unwind_index; /* .eh_frame_hdr, or NULL */
};

/* Takes no lock. Leaves `found` alone if no module holds the address. */
bool glibc_find_object(const void *address, struct loaded_object *found);
/* Whether that works even before the loader has relocated all modules: up to glibc 2.34. */
bool glibc_finds_objects_while_relocating(void);
/* True while dlclose is at work, when the list of modules may name one that is unmapped. */
bool glibc_is_unloading(void);
