#include "guest/scan/block_list.h"

#include "shared/base/compiler.h"
#include "shared/system/cpu.h"

#include <string.h>
#include <sys/param.h>

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
	ZONE_BYTES = 64 << 10
};

struct page_entry {
	uintptr_t page; /* 0 in an empty entry */
	uint32_t first, count;
};

/* qsort would allocate, and compare far more often. */
static bool sort_by_address(struct block_list *list)
{
	size_t count = list->blocks.count;
	struct listed_block *from = list->blocks.items;
	struct listed_block *to = pages_map(count * sizeof *to + 1);
	uintptr_t differing = 0;

	for (size_t i = 0; i < count; i++)
		differing |= from[i].start ^ from[0].start;
	while (to && differing) {
		int shift = __builtin_ctzll(differing);
		size_t offsets[DIGITS + 1] = { 0 };
		struct listed_block *sorted = to;

		for (size_t i = 0; i < count; i++)
			offsets[(from[i].start >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			offsets[digit] += offsets[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[offsets[(from[i].start >> shift) % DIGITS]++] = from[i];
		to = from;
		from = sorted;
		differing &= ~((uintptr_t)(DIGITS - 1) << shift);
	}
	list->blocks.items = from;
	list->blocks.capacity = count;
	pages_unmap(to);
	return to;
}

static bool is_sorted(const struct block_list *list)
{
	for (size_t i = 1; i < list->blocks.count; i++)
		if (list->blocks.items[i].start < list->blocks.items[i - 1].start)
			return false;
	return true;
}

static void drop_overlaps(struct block_list *list)
{
	struct listed_block *blocks = list->blocks.items;
	size_t kept = 0;

	for (size_t i = 0; i < list->blocks.count; i++) {
		bool overlaps =
			kept && blocks[kept - 1].start + blocks[kept - 1].size > blocks[i].start;

		if (overlaps && list->keeps_innermost) {
			if (blocks[i].size < blocks[kept - 1].size)
				blocks[kept - 1] = blocks[i];
			continue;
		}
		if (overlaps && !blocks[i].request)
			continue;
		kept -= overlaps && !blocks[kept - 1].request;
		blocks[kept++] = blocks[i];
	}
	list->blocks.count = kept;
}

static struct page_entry *page_entry_for(const struct block_list *list, uintptr_t address)
{
	uintptr_t page = address / SMALLEST_PAGE_BYTES;
	size_t at = page * 0x9E3779B97F4A7C15U >> 32;

	while (list->pages[at & list->page_mask].page &&
	       list->pages[at & list->page_mask].page != page)
		at++;
	return &list->pages[at & list->page_mask];
}

static bool index_pages(struct block_list *list)
{
	const struct listed_block *blocks = list->blocks.items;
	size_t count = 1;

	for (size_t i = 1; i < list->blocks.count; i++)
		count += blocks[i].start / SMALLEST_PAGE_BYTES !=
		         blocks[i - 1].start / SMALLEST_PAGE_BYTES;
	list->page_mask = ((size_t)4 << (63 - __builtin_clzll(count))) - 1;
	list->pages = pages_map((list->page_mask + 1) * sizeof *list->pages);
	for (size_t i = 0; list->pages && i < list->blocks.count; i++) {
		struct page_entry *entry = page_entry_for(list, blocks[i].start);

		if (!entry->page)
			*entry = (struct page_entry){ blocks[i].start / SMALLEST_PAGE_BYTES,
				                      (uint32_t)i, 0 };
		entry->count++;
	}
	return list->pages;
}

static void note_zones(struct block_list *list)
{
	for (size_t i = 0; i < list->blocks.count; i++) {
		const struct listed_block *block = &list->blocks.items[i];
		uintptr_t first = block->start / ZONE_BYTES;
		uintptr_t last = (block->start + block->size) / ZONE_BYTES;

		for (uintptr_t zone = first; zone <= last && zone - first < BLOCK_LIST_ZONES;
		     zone++)
			setbit(list->zones, zone % BLOCK_LIST_ZONES);
	}
}

/* How many blocks begin at or below the address. */
static size_t count_up_to(const struct block_list *list, uintptr_t address)
{
	const struct page_entry *entry = page_entry_for(list, address);
	size_t low = entry->first;
	size_t count = entry->page ? entry->count : list->blocks.count;

	for (; count > 1; count -= count / 2)
		low += list->blocks.items[low + count / 2].start <= address ? count / 2 : 0;
	return low + (count && list->blocks.items[low].start <= address);
}

static struct scan_block describe(const struct block_list *list, size_t index)
{
	struct listed_block *block = &list->blocks.items[index];

	return (struct scan_block){ .start = block->start,
		                    .size = block->size,
		                    .request = block->request,
		                    .handle = block,
		                    .mark = block->mark,
		                    .is_root = block->is_root,
		                    .stack = list->stacks ? list->stacks[index] : 0 };
}

static bool find(const struct block_set *set, const uintptr_t *pointer, struct scan_block *block)
{
	uintptr_t address = *pointer;
	const struct block_list *list = (const struct block_list *)set;
	size_t count = isset(list->zones, address / ZONE_BYTES % BLOCK_LIST_ZONES)
	                       ? count_up_to(list, address)
	                       : 0;

	if (count)
		*block = describe(list, count - 1);
	return count && scan_block_holds(block, address);
}

static void set_mark(const struct scan_block *block, unsigned mark)
{
	((struct listed_block *)block->handle)->mark = mark;
}

static void each(const struct block_set *set, scan_visitor *visit, void *context)
{
	const struct block_list *list = (const struct block_list *)set;

	for (size_t i = 0; i < list->blocks.count; i++) {
		struct scan_block block = describe(list, i);

		visit(&block, context);
	}
}

static bool first_hole(const struct block_set *set, struct range range, struct range *hole)
{
	const struct block_list *list = (const struct block_list *)set;
	size_t at = count_up_to(list, range.start);

	for (at -= at != 0; at < list->blocks.count && list->blocks.items[at].start < range.end;
	     at++) {
		const struct listed_block *block = &list->blocks.items[at];

		*hole = (struct range){ block->start, block->start + block->size };
		if (block->size && hole->end > range.start)
			return true;
	}
	return false;
}

bool block_list_seal(struct block_list *list)
{
	list->set = (struct block_set){ find, set_mark, each, first_hole };
	if (!is_sorted(list) && !sort_by_address(list))
		return false;
	drop_overlaps(list);
	note_zones(list);
	return index_pages(list);
}

bool block_list_set_stack(struct block_list *list, uintptr_t start, uint64_t request,
                          uint32_t stack)
{
	size_t count = count_up_to(list, start);

	if (!list->stacks)
		list->stacks = pages_map(list->blocks.count * sizeof *list->stacks);
	if (list->stacks && count && list->blocks.items[count - 1].request == request)
		list->stacks[count - 1] = stack;
	return list->stacks;
}

void block_list_free(struct block_list *list)
{
	pages_unmap(list->stacks);
	pages_unmap(list->blocks.items);
	pages_unmap(list->pages);
}
