/* The hash behind fingerprints. Users commit its values, so it never changes. Never 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
	hash = (hash * 0x9E3779B97F4A7C15U ^ number) * 0xBF58476D1CE4E5B9U;
	hash = (hash ^ hash >> 31) * 0x94D049BB133111EBU;
	hash ^= hash >> 29;
	return hash ? hash : 1;
}

/* `hash` is 0 or a hash. A small number there would cancel against the first byte. */
static inline uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001B3U;
	return hash_number(hash, size);
}

/* NULL counts as empty. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, text ? strlen(text) : 0);
}
