/*
 * Reads the loaded modules' dynamic symbol tables. dlsym would take the loader's lock, allocate on
 * failure, and change what dlerror says next.
 */
#pragma once

#include "shared/system/cpu.h"
#include "shared/system/pages.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

const struct link_map *dynamic_first_module(void);
/* The one that holds this copy of the runtime. */
const struct link_map *dynamic_own_module(void);
/* NULL if the address lies in no module. */
const struct link_map *dynamic_module_of(const void *address);
/* None if the module's ELF header is not mapped. */
const ElfW(Phdr) * dynamic_segments(const struct link_map *map, size_t *count);
/* From its start to the end of its last executable segment. */
struct range dynamic_code(const struct link_map *map);
/* What is made read-only once the module has been relocated. May be empty. */
struct range dynamic_relro(const struct link_map *map);
/* What a static program's libc sets up with malloc, and then makes read-only. Else empty. */
struct range dynamic_sealed_libc_data(void);
/* The contents of the module's ELF note, or NULL. `size` may be NULL. */
const void *dynamic_note(const struct link_map *map, const char *name, uint32_t type, size_t *size);

/* For mmap. */
int dynamic_protection_of(const ElfW(Phdr) * segment);
/* An entry of the module's dynamic section, and the table that one points to. 0 if it has none. */
ElfW(Xword) dynamic_value(const struct link_map *map, ElfW(Sxword) tag);
void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag);

/* The first definition in any module, or NULL. */
void *dynamic_find_anywhere(const char *name);
/* The module's own definition, or NULL. */
void *dynamic_find(const struct link_map *map, const char *name);
/* The first module, from `map` on, that defines the name; or NULL. */
const struct link_map *dynamic_definer(const struct link_map *map, const char *name);
/* Whether the module uses the name, and leaves it to another to define. */
bool dynamic_imports(const struct link_map *map, const char *name);
/* Whether the text occurs among the module's constants. It reads them all. */
bool dynamic_holds_text(const struct link_map *map, const char *text);
/* The function that a branch in the module's code leads to, past any stub; NULL if unknown. */
const void *dynamic_branch_target(const struct link_map *map, struct branch branch);

typedef void *dynamic_resolver(const char *name);

/* The runtime's exported definition, or NULL. */
void *dynamic_find_own(const char *name);
/*
 * Makes later look-ups of these names in `map` give what `resolve` says. That reaches what no
 * preloading does: libraries opened with RTLD_DEEPBIND, and dlsym on a library's handle.
 */
void dynamic_redirect(const struct link_map *map, const char *const names[], size_t count,
                      dynamic_resolver *resolve);
/*
 * Writes a word of the module, even a read-only one. An executable that uses a library's variable,
 * such as libxml2's xmlFree, has its own copy for both. That is written too, unless it has changed.
 */
void dynamic_store(const struct link_map *map, uintptr_t slot, void *pointer);
/* Binds each name that the module uses anew, unless `resolve` gives NULL for it. */
void dynamic_rebind(const struct link_map *map, dynamic_resolver *resolve);
