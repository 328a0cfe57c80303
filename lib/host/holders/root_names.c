#include "host/holders/root_names.h"

#include "host/stacks/readable_name.h"
#include "host/symbols/range_table.h"
#include "host/util/text_map.h"
#include "shared/base/compiler.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	MAX_INLINED = 256
};

struct naming {
	const region_array *regions;
	bool is_urgent;
	struct range_table table;
	ARRAY(uint64_t) edges; /* of all regions, in order */
	root_array roots;
	struct text_map numbers; /* by a variable's address and the name */
	uint64_t start, end;     /* these addresses belong to the root that was found last */
};

/* Takes over the name. Two static variables may have the same. */
static uint32_t root_named(struct naming *naming, struct root root, uint64_t variable)
{
	char *key = xasprintf("%" PRIx64 " %s", variable, root.name);
	uint32_t *number = text_map_slot(&naming->numbers, key);

	free(key);
	if (*number) {
		uint32_t *rank = &naming->roots.items[*number].rank;

		*rank = MIN(*rank, root.rank);
		free(root.name);
	} else {
		*number = (uint32_t)naming->roots.count;
		array_push(&naming->roots, root);
	}
	return *number;
}

static uint32_t plain_root(struct naming *naming, char *name, uint32_t rank)
{
	return root_named(naming, (struct root){ name, 0, rank }, 0);
}

static char *of_thread(const struct named_region *region)
{
	return region->tid ? xasprintf(" of thread %" PRIu32, region->tid)
	                   : xstrdup(" of the main thread");
}

static uint32_t thread_root(struct naming *naming, const struct named_region *region,
                            const char *what, uint32_t rank)
{
	char *thread = of_thread(region);

	return plain_root(naming, reconcat(thread, what, thread, NULL), rank);
}

static const char *module_name(const struct code_place *place)
{
	if (place->is_executable)
		return "the program";
	return place->module ? lbasename(place->module) : "generated code";
}

/* Adds the variable and each of the members as roots, and gives the innermost. */
static uint32_t member_root(struct naming *naming, const struct named_region *region,
                            const struct variable_part *part)
{
	const struct code_place *place = &region->place;
	bool is_global = region->use == USE_GLOBALS;
	char *name = readable_name(part->name);
	char *owner = is_global ? xstrdup("") : of_thread(region);
	uint32_t root = 0;

	name = reconcat(name, is_global ? "global " : "thread-local ", name, NULL);
	if (!place->is_executable)
		owner = reconcat(owner, " in ", module_name(place), owner, NULL);
	for (size_t depth = 0; depth <= part->depth; depth++) {
		if (depth)
			name = reconcat(name, name, ".", part->members[depth - 1], NULL);
		root = root_named(naming,
		                  (struct root){ concat(name, owner, NULL), root, ROOT_VARIABLE },
		                  place->address + part->variable_start);
	}
	free(owner);
	free(name);
	return root;
}

static uint32_t variable_root(struct naming *naming, const struct named_region *region,
                              uint64_t address)
{
	const struct code_place *place = &region->place;
	struct variable_query query = { address - place->address, region->use != USE_GLOBALS,
		                        naming->is_urgent };
	struct variable_part part = { 0 };

	if (place->file) {
		part = symbol_file_variable(place->file, query);
		naming->start = MAX(naming->start, place->address + part.start);
		naming->end = MIN(naming->end, place->address + part.end);
	}
	if (part.name)
		return member_root(naming, region, &part);
	if (query.is_thread_local)
		return thread_root(naming, region, "thread-local data", ROOT_VARIABLE);
	return plain_root(naming, concat("unnamed globals of ", module_name(place), NULL),
	                  ROOT_VARIABLE);
}

/* `before` and then the function that the code was compiled into; NULL if it has no name. */
static char *with_function(const char *before, const struct code_place *place)
{
	struct symbol_location found[MAX_INLINED];
	size_t count = place->file
	                       ? symbol_file_locate(place->file, place->address, found, MAX_INLINED)
	                       : 0;

	if (!count || !found[count - 1].function)
		return NULL;
	char *name = readable_name(found[count - 1].function);

	return reconcat(name, before, name, NULL);
}

/* What lies in registers, and in the frames of the C library, is mostly their caller's. */
static uint32_t frame_root(struct naming *naming, const struct named_region *region)
{
	const struct named_region *end = naming->regions->items + naming->regions->count;
	const struct named_region *frame = region;
	uint32_t rank = ROOT_OUTERMOST_FRAME;
	char *name = NULL;

	for (; !name && frame < end && frame->tid == region->tid &&
	       (frame->use == USE_FRAME || frame->use == USE_REGISTERS);
	     frame++)
		if (frame->use == USE_FRAME && !frame->place.is_libc && !frame->place.is_heaptrace)
			name = with_function("frame ", &frame->place);
	if (!name || strcmp(name, "frame _start") == 0) {
		free(name);
		return thread_root(naming, region, "stack", ROOT_LAST - 1);
	}
	for (; frame < end && frame->use == USE_FRAME; frame++)
		rank++;
	uint32_t root = thread_root(naming, region, name, rank);

	free(name);
	return root;
}

static uint32_t mapping_root(struct naming *naming, const struct code_place *place)
{
	static const char before[] = "memory mapped by ";
	char *name = with_function(before, place);

	return plain_root(naming, name ? name : concat(before, module_name(place), NULL),
	                  ROOT_MAPPING);
}

static int by_value(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Also sets the naming's range to the stretch around the address in which no region begins or ends.
 */
static const struct named_region *smallest_region_at(struct naming *naming, uint64_t address)
{
	const struct named_region *smallest = NULL;
	size_t low = 0;

	for (size_t high = naming->edges.count - 1; high - low > 1;) {
		size_t middle = (low + high) / 2;

		*(naming->edges.items[middle] <= address ? &low : &high) = middle;
	}
	naming->start = naming->edges.items[low];
	naming->end = naming->edges.items[low + 1];
	range_table_find(&naming->table, address);
	for (size_t i = 0; i < naming->table.found.count; i++) {
		const struct named_region *region =
			&naming->regions->items[naming->table.found.items[i]];

		if (!smallest || region->end - region->start < smallest->end - smallest->start)
			smallest = region;
	}
	return smallest;
}

static uint32_t root_at(struct naming *naming, uint64_t address)
{
	const struct named_region *region = smallest_region_at(naming, address);

	if (!address)
		return plain_root(naming, xstrdup("blocks that never count as leaks"), ROOT_LAST);
	if (!region)
		return plain_root(naming, xstrdup("mapped memory"), ROOT_MAPPING);
	switch (region->use) {
	case USE_GLOBALS:
	case USE_THREAD_LOCAL:
		return region->place.is_heaptrace
		               ? plain_root(naming, xstrdup("heaptrace itself"), ROOT_LAST + 1)
		               : variable_root(naming, region, address);
	case USE_MAPPING:
		return mapping_root(naming, &region->place);
	case USE_KERNEL:
		return plain_root(naming, xstrdup("an epoll set or a timer"), ROOT_LAST);
	case USE_STACK:
		return thread_root(naming, region, "stack", ROOT_LAST - 1);
	default:
		return frame_root(naming, region);
	}
}

static void index_regions(struct naming *naming)
{
	array_push(&naming->edges, 0);
	array_push(&naming->edges, 1);
	array_push(&naming->edges, UINT64_MAX);
	for (size_t i = 0; i < naming->regions->count; i++) {
		const struct named_region *region = &naming->regions->items[i];

		range_table_add(&naming->table, region->start, region->end, i);
		array_push(&naming->edges, region->start);
		array_push(&naming->edges, region->end);
	}
	qsort(naming->edges.items, naming->edges.count, sizeof(uint64_t), by_value);
}

root_array roots_name(struct block_graph *graph, const region_array *regions, bool is_urgent)
{
	struct naming naming = { .regions = regions, .is_urgent = is_urgent };
	uint32_t root = 0;

	array_push(&naming.roots, (struct root){ 0 });
	index_regions(&naming);
	for (size_t i = 0; i < graph->root_words.count; i++) {
		uint64_t *word = &graph->root_words.items[i];

		if (*word < naming.start || *word >= naming.end)
			root = root_at(&naming, *word);
		*word = root;
	}
	range_table_free(&naming.table);
	array_free(&naming.edges);
	text_map_free(&naming.numbers);
	return naming.roots;
}

void roots_free(root_array *roots)
{
	for (size_t i = 0; i < roots->count; i++)
		free(roots->items[i].name);
	array_free(roots);
}
