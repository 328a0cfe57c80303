#include "host/util/statements.h"

#include <ctype.h>
#include <stdbool.h>

/* Baselines hold these hashes, so they must never change. This is 32-bit FNV-1a. */
#define HASH_START 2166136261U
#define HASH_FACTOR 16777619U

/* Its last character, if a comment begins here; else NULL. */
static const char *comment_end(const char *at)
{
	if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
		return NULL;
	if (at[1] == '/')
		return strchrnul(at, '\n') - 1;
	const char *end = strstr(at + 2, "*/");

	return end ? end + 1 : at + strlen(at) - 1;
}

void statements_find(statement_list *list, const char *text)
{
	uint32_t hash = HASH_START;
	bool in_directive = false;
	char quote = 0;
	const char *at = text;

	for (; *at; at++) {
		const char *comment = quote ? NULL : comment_end(at);
		bool ends = *at == '\n' ? in_directive : !quote && strchr(";{}", *at);

		if (comment) {
			at = comment;
			continue;
		}
		if (*at == '\\' && at[1])
			at += 1 + (at[1] == '\r' && at[2] == '\n');
		else if (*at == quote || *at == '\n')
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		in_directive |= !quote && *at == '#';
		/* Formatters also split long strings. */
		if (!isspace((unsigned char)*at) && *at != '"')
			hash = (hash ^ (unsigned char)*at) * HASH_FACTOR;
		if (!ends)
			continue;
		array_push(list, (struct statement){ (uint32_t)(at + 1 - text), hash });
		hash = HASH_START;
		in_directive &= *at != '\n';
	}
	array_push(list, (struct statement){ (uint32_t)(at - text), hash });
}

uint32_t statements_hash_at(const statement_list *list, size_t offset)
{
	size_t low = 0;

	for (size_t high = list->count - 1; low < high;) {
		size_t middle = (low + high) / 2;

		if (list->items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return list->items[low].hash ? list->items[low].hash : 1;
}
