#include "host/analysis/coverage.h"

#include "host/util/text.h"

static char *what_is_unchecked(enum heap_mode mode, enum access_checks accesses,
                               const char *program)
{
	if (mode == MODE_RELEASE)
		return xstrdup("overflows, uses after free and most bad frees (release mode)");
	if (mode == MODE_IMPORTED)
		return xstrdup("heap errors that the imported log does not tell");
	if (accesses == ACCESSES_UNKNOWN)
		return xstrdup("most reads, and writes that miss the guards (an older recording)");
	if (accesses == ACCESSES_OFF)
		return xstrdup("reads and writes as they are made (--access=none)");
	if (accesses == ACCESSES_UNAVAILABLE)
		return xstrdup("reads and writes as they are made (built without Zydis 4)");
	return concat("the reads and writes of ", lbasename(program), NULL);
}

void coverage_add_process(struct coverage *coverage, enum heap_mode mode,
                          enum access_checks accesses, const char *program)
{
	if (mode == MODE_DEBUG && accesses == ACCESSES_CHECKED) {
		coverage->accesses_checked++;
		return;
	}
	char *part = what_is_unchecked(mode, accesses, program);

	++*(mode == MODE_DEBUG ? &coverage->guards_only : &coverage->log_only);
	coverage_add_unchecked(coverage, part);
	free(part);
}

void coverage_add_unchecked(struct coverage *coverage, const char *part)
{
	char *valid = text_as_utf8(part);
	size_t count = coverage->unchecked.count;
	size_t at = 0;

	while (at < count && strcmp(coverage->unchecked.items[at], valid) < 0)
		at++;
	if (at < count && strcmp(coverage->unchecked.items[at], valid) == 0) {
		free(valid);
		return;
	}
	array_push(&coverage->unchecked, NULL);
	char **parts = coverage->unchecked.items;

	memmove(parts + at + 1, parts + at, (count - at) * sizeof *parts);
	parts[at] = valid;
	if (count == MAX_UNCHECKED_PARTS)
		free(parts[--coverage->unchecked.count]);
}

void coverage_merge(struct coverage *total, const struct coverage *part)
{
	total->accesses_checked += part->accesses_checked;
	total->guards_only += part->guards_only;
	total->log_only += part->log_only;
	for (size_t i = 0; i < part->unchecked.count; i++)
		coverage_add_unchecked(total, part->unchecked.items[i]);
}

void coverage_free(struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->unchecked.count; i++)
		free(coverage->unchecked.items[i]);
	array_free(&coverage->unchecked);
}
