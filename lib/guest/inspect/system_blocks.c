#include "guest/inspect/system_blocks.h"

#include "guest/inspect/allocator_memory.h"
#include "guest/loader/dynamic.h"
#include "guest/loader/next.h"
#include "guest/scan/faults.h"
#include "shared/system/glibc.h"

#include <string.h>
#include <sys/param.h>

static size_t size_in_use(const struct live_block *block)
{
	return next_allocator.spare_bytes_are_used && next_allocator.knows_sizes
	               ? MAX(next_allocator.usable_size((void *)block->address), block->size)
	               : block->size;
}

static bool fetch_list(struct block_list *list, struct log *log)
{
	for (uint64_t received = 0;; received = list->blocks.count) {
		log_message(log, MESSAGE_LIST_BLOCKS, &received, sizeof received, NULL);
		if (!log_sync(log))
			return false;
		const struct live_block *block = (const struct live_block *)log->ring->reply;
		const struct live_block *end = block + log->ring->reply_size / sizeof *block;

		for (; block < end; block++) {
			struct listed_block listed = { block->address, size_in_use(block),
				                       LOG_VALUE(block->request),
				                       block->request >= LOG_IS_ROOT, 0 };

			if (!page_array_push(&list->blocks, listed))
				return false;
		}
		if (log->ring->reply_size < RING_REPLY_BYTES)
			return block_list_seal(list);
	}
}

struct arena_search {
	struct system_blocks *blocks;
	bool failed;
};

static void find_glibc_arenas(struct range range, void *context)
{
	struct arena_search *search = context;

	for (uintptr_t at = ROUND_UP(range.start, GLIBC_ARENA_BYTES); at < range.end;
	     at += GLIBC_ARENA_BYTES) {
		size_t size = glibc_arena_size(at);

		if (size)
			search->failed |= !page_array_push(&search->blocks->arenas,
			                                   (struct range){ at, at + size });
	}
}

/* Another allocator's globals, like its mappings, point to the blocks that it has handed out. */
static bool add_allocator_data(struct system_blocks *blocks)
{
	const struct link_map *map = next_allocator.module;
	size_t count = 0;
	const ElfW(Phdr) *segments = next_allocator.is_glibc ? NULL : dynamic_segments(map, &count);

	for (size_t i = 0; i < count; i++) {
		uintptr_t start = map->l_addr + segments[i].p_vaddr;

		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W &&
		    !page_array_push(&blocks->arenas,
		                     (struct range){ start, start + segments[i].p_memsz }))
			return false;
	}
	return true;
}

static bool add_break_area(struct system_blocks *blocks, struct range area)
{
	size_t count;
	const struct range *programs = allocator_memory_program_breaks(&count);

	for (size_t i = 0; i < count && programs[i].start < area.end; i++) {
		if (!page_array_push(&blocks->arenas,
		                     (struct range){ area.start, programs[i].start }))
			return false;
		area.start = MAX(area.start, programs[i].end);
	}
	return page_array_push(&blocks->arenas, area);
}

static bool find_arenas(struct system_blocks *blocks, const struct mapping_list *mappings)
{
	struct arena_search search = { blocks, false };

	faults_begin();
	for (size_t i = 0; i < mappings->all.count; i++) {
		const struct mapping *mapping = &mappings->all.items[i];

		if (strcmp(mapping->name, "[heap]") == 0)
			search.failed |= !add_break_area(blocks, mapping->range);
		else if (mapping->writable && !mapping->shared && mapping->name[0] != '/')
			faults_read(mapping->range, find_glibc_arenas, &search);
	}
	faults_end();
	return !search.failed && add_allocator_data(blocks);
}

/* Such a pointer is not the program's. Another allocator may be a thin layer over glibc's. */
static bool is_glibc_link(const struct scan_block *block, uintptr_t address, uintptr_t source)
{
	return glibc_may_be_chunk_link((struct range){ block->start, block->start + block->size },
	                               address) &&
	       dynamic_module_of((const void *)source) == glibc_object().map;
}

static bool find(const struct block_set *set, const uintptr_t *pointer, struct scan_block *block)
{
	const struct block_set *list = &((const struct system_blocks *)set)->list.set;

	return list->find(list, pointer, block) &&
	       !is_glibc_link(block, *pointer, (uintptr_t)pointer);
}

static void each(const struct block_set *set, scan_visitor *visit, void *context)
{
	const struct block_set *list = &((const struct system_blocks *)set)->list.set;

	list->each(list, visit, context);
}

static bool first_hole(const struct block_set *set, struct range range, struct range *hole)
{
	const struct system_blocks *blocks = (const struct system_blocks *)set;
	struct range found;

	*hole = (struct range){ range.end, range.end };
	for (size_t i = 0; i < blocks->arenas.count; i++)
		range_take_if_lower(hole, blocks->arenas.items[i], range);
	if (allocator_memory_first(range, &found))
		range_take_if_lower(hole, found, range);
	if (blocks->list.set.first_hole(&blocks->list.set, range, &found))
		range_take_if_lower(hole, found, range);
	return hole->start < range.end;
}

bool system_blocks_fetch(struct system_blocks *blocks, struct log *log,
                         const struct mapping_list *mappings)
{
	if (!fetch_list(&blocks->list, log) || !find_arenas(blocks, mappings))
		return false;
	blocks->set = (struct block_set){ find, blocks->list.set.set_mark, each, first_hole };
	return true;
}

static bool is_in_arena(const struct system_blocks *blocks, uintptr_t address)
{
	for (size_t i = 0; i < blocks->arenas.count; i++)
		if (range_holds(blocks->arenas.items[i], address))
			return true;
	return false;
}

bool system_blocks_know_all_arenas(const struct system_blocks *blocks,
                                   const struct mapping_list *mappings)
{
	const struct block_set *list = &blocks->list.set;

	for (size_t i = 0; next_allocator.is_glibc && i < mappings->all.count; i++) {
		const struct mapping *mapping = &mappings->all.items[i];
		struct range block;

		if (mapping->readable && list->first_hole(list, mapping->range, &block) &&
		    block.start > mapping->range.start && glibc_is_in_later_arena(block.start) &&
		    !is_in_arena(blocks, block.start))
			return false;
	}
	return true;
}

void system_blocks_free(struct system_blocks *blocks)
{
	block_list_free(&blocks->list);
	pages_unmap(blocks->arenas.items);
}
