/* A function's names: the same for one source function, whatever the optimiser made of it. */
#pragma once

#include "host/util/id_map.h"

struct function_name {
	char *function; /* demangled */
	char *symbol;   /* mangled, or NULL where it is the same */
};

/* Each name is worked out once, and kept under the address of what it was made from. */
struct name_cache {
	struct id_map names;
};

/* From a linker symbol, whose text must stay where it is for the life of the cache. */
const struct function_name *name_of_symbol(struct name_cache *cache, const char *symbol);
/* NULL unless one was kept for `origin`. */
const struct function_name *name_cache_find(const struct name_cache *cache, const void *origin);
/* Takes over `function`, a name that needs no demangling. */
const struct function_name *name_cache_keep(struct name_cache *cache, const void *origin,
                                            char *function);
void name_cache_free(struct name_cache *cache);

/* Without a version or the suffix of a clone. `symbol` is not empty. The caller frees it. */
char *symbol_without_suffixes(const char *symbol);
