#include "host/util/proc_maps.h"

#include "host/util/proc_text.h"
#include "host/util/text.h"
#include "shared/system/glibc.h"

#include <ctype.h>
#include <sys/mman.h>

enum {
	/* Bigger inaccessible areas are reservations, such as the rest of an allocator's arena. */
	LARGEST_STACK_GUARD = 128 << 10
};

static char *next_field(char *at)
{
	at += strcspn(at, " ");
	return at + strspn(at, " ");
}

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static struct memory_area parse_area(char *at)
{
	struct memory_area area = { .start = strtoull(at, &at, 16) };

	area.end = strtoull(at + (*at == '-'), &at, 16);
	for (at = next_field(at); *at && *at != ' '; at++)
		area.protection |= (*at == 'r' ? PROT_READ : 0) | (*at == 'w' ? PROT_WRITE : 0) |
		                   (*at == 'x' ? PROT_EXEC : 0);
	area.is_shared = at[-1] == 's';
	area.offset = strtoull(at, &at, 16);
	area.is_file = strtoull(next_field(next_field(at)), &at, 10);
	area.name = next_field(at);
	return area;
}

struct memory_areas memory_areas_read(pid_t pid, const char *file)
{
	struct memory_areas areas = { .text = proc_text("/proc/%d/%s", pid, file) };
	char *rest = areas.text;

	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		struct memory_area *last =
			areas.all.count ? &areas.all.items[areas.all.count - 1] : NULL;

		if (!isupper((unsigned char)*line))
			array_push(&areas.all, parse_area(line));
		else if (last && starts_with(line, "Rss:"))
			last->resident_bytes = strtoull(next_field(line), NULL, 10) << 10;
		else if (last && starts_with(line, "Anonymous:"))
			last->anonymous_bytes = strtoull(next_field(line), NULL, 10) << 10;
	}
	return areas;
}

void memory_areas_free(struct memory_areas *areas)
{
	array_free(&areas->all);
	free(areas->text);
}

static int compare_with_area(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct memory_area *area = item;

	return address < area->start ? -1 : address >= area->end;
}

const struct memory_area *memory_areas_find(const struct memory_areas *areas, uint64_t address)
{
	return areas->all.count ? bsearch(&address, areas->all.items, areas->all.count,
	                                  sizeof *areas->all.items, compare_with_area)
	                        : NULL;
}

bool memory_area_is_stack(const struct memory_areas *areas, const struct memory_area *area)
{
	if (strcmp(area->name, "[stack]") == 0)
		return true;
	/* One of malloc's arenas may follow the last few unused pages of another. */
	if (area == areas->all.items || area->is_file || area->start % GLIBC_ARENA_BYTES == 0)
		return false;
	const struct memory_area *below = area - 1;

	return below->end == area->start && !below->protection && !below->is_file &&
	       below->end - below->start <= LARGEST_STACK_GUARD;
}
