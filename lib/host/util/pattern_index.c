#include "host/util/pattern_index.h"

#include "host/util/hash.h"

enum {
	LONGEST_RUN = 8
};

static uint64_t key_of(const char *letters, size_t length)
{
	return hash_bytes(0, letters, length);
}

/* Of the pattern's runs of this length, the one that the fewest others have taken; or 0. */
static uint64_t rarest_run(const struct pattern_index *index, const char *pattern,
                           const char *wildcards, size_t length)
{
	uint64_t rarest = 0;
	uint32_t fewest = UINT32_MAX;
	size_t letters = 0;

	for (const char *at = pattern; *at; at++) {
		letters = strchr(wildcards, *at) ? 0 : letters + 1;
		if (letters < length)
			continue;
		uint64_t key = key_of(at + 1 - length, length);
		uint32_t count = multimap_count(&index->by_letters, key);

		/* Names mostly differ towards their ends. */
		if (count <= fewest) {
			rarest = key;
			fewest = count;
		}
	}
	return rarest;
}

void pattern_index_add(struct pattern_index *index, const char *pattern, const char *wildcards,
                       uint32_t number)
{
	unsigned length = LONGEST_RUN;
	uint64_t key = 0;

	while (length && !(key = rarest_run(index, pattern, wildcards, length)))
		length /= 2;
	index->lengths |= length;
	multimap_add(&index->by_letters, key ? key : key_of("", 0), number);
}

static void append_list(const struct pattern_index *index, uint64_t key, pattern_numbers *found)
{
	const struct multimap_link *link = multimap_head(&index->by_letters, key);

	while ((link = multimap_next(&index->by_letters, link)))
		array_push(found, link->value);
}

void pattern_index_find(const struct pattern_index *index, const char *const *texts, size_t count,
                        pattern_numbers *found)
{
	append_list(index, key_of("", 0), found);
	for (size_t i = 0; i < count; i++) {
		size_t size = texts[i] ? strlen(texts[i]) : 0;

		for (size_t length = 1; length <= LONGEST_RUN; length *= 2)
			for (size_t at = 0; index->lengths & length && at + length <= size; at++)
				append_list(index, key_of(texts[i] + at, length), found);
	}
}

void pattern_index_free(struct pattern_index *index)
{
	multimap_free(&index->by_letters);
}
