#include "host/symbols/names.h"

#include "host/util/memory.h"
#include "shared/base/compiler.h"

#include <libiberty/demangle.h>

/* The demangler works on the stack. By itself it stops at 1,024 bytes, which templates pass. */
enum {
	LONGEST_DEMANGLED_SYMBOL = 8192
};

/* Whether `text`, which follows a dot, marks a copy or a piece of a function. */
static bool is_clone_suffix(const char *text)
{
	static const char *const words[] = { "cold",   "constprop",   "isra",  "part",
		                             "clone",  "lto_priv",    "llvm",  "localalias",
		                             "__uniq", "specialized", "__part" };
	size_t length = strcspn(text, ".");

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strlen(words[i]) == length && memcmp(text, words[i], length) == 0)
			return true;
	return length && strspn(text, "0123456789") == length;
}

/* Not every dot starts a suffix: Rust writes "::" as "..", and Go joins names with one. */
char *symbol_without_suffixes(const char *symbol)
{
	char *name = xstrndup(symbol, strcspn(symbol + 1, "@") + 1);

	for (char *dot = name; (dot = strchr(dot + 1, '.'));) {
		if (dot[-1] != '.' && is_clone_suffix(dot + 1)) {
			*dot = '\0';
			break;
		}
	}
	return name;
}

static char *demangle(const char *symbol)
{
	if (*symbol != '_' || strlen(symbol) > LONGEST_DEMANGLED_SYMBOL)
		return NULL;
	/* Rust first: its older names are valid C++ ones that end in a hash. */
	char *name = rust_demangle(symbol, DMGL_NO_OPTS);

	if (!name)
		name = cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP |
		                                         DMGL_NO_RECURSE_LIMIT);
	char *clone = name ? strstr(name, " [clone ") : NULL;

	if (clone)
		*clone = '\0';
	return name;
}

const struct function_name *name_cache_find(const struct name_cache *cache, const void *origin)
{
	const uint64_t *slot = id_map_find(&cache->names, (uintptr_t)origin);

	return slot ? (const struct function_name *)*slot : NULL;
}

static const struct function_name *keep(struct name_cache *cache, const void *origin,
                                        struct function_name name)
{
	struct function_name *kept = xmemdup(&name, sizeof name, sizeof name);

	*id_map_slot(&cache->names, (uintptr_t)origin) = (uintptr_t)kept;
	return kept;
}

const struct function_name *name_cache_keep(struct name_cache *cache, const void *origin,
                                            char *function)
{
	return keep(cache, origin, (struct function_name){ .function = function });
}

const struct function_name *name_of_symbol(struct name_cache *cache, const char *symbol)
{
	const struct function_name *known = name_cache_find(cache, symbol);

	if (known)
		return known;
	char *plain = symbol_without_suffixes(symbol);
	char *demangled = demangle(plain);

	return demangled ? keep(cache, symbol, (struct function_name){ demangled, plain })
	                 : name_cache_keep(cache, symbol, plain);
}

void name_cache_free(struct name_cache *cache)
{
	for (size_t i = 0; i < cache->names.capacity; i++) {
		if (!cache->names.entries[i].key)
			continue;
		struct function_name *name = (struct function_name *)cache->names.entries[i].value;

		free(name->function);
		free(name->symbol);
		free(name);
	}
	id_map_free(&cache->names);
}
