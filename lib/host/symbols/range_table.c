#include "host/symbols/range_table.h"

/* A sort costs as much as a few hundred scans, and most tables are asked only a few times. */
enum {
	SCANS_BEFORE_SORTING = 64
};

void range_table_add(struct range_table *table, uint64_t start, uint64_t end, size_t value)
{
	if (start < end)
		array_push(&table->ranges,
		           (struct address_range){ start, end, (uint32_t)value, 0 });
}

static int by_start(const void *left, const void *right)
{
	const struct address_range *a = left;
	const struct address_range *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void sort(struct range_table *table)
{
	struct address_range *ranges = table->ranges.items;

	qsort(ranges, table->ranges.count, sizeof *ranges, by_start);
	for (uint32_t i = 1; i < table->ranges.count; i++) {
		uint32_t open = i;

		while (open && ranges[open - 1].end <= ranges[i].start)
			open = ranges[open - 1].enclosing;
		ranges[i].enclosing = open;
	}
}

static void scan(struct range_table *table, uint64_t address)
{
	for (size_t i = 0; i < table->ranges.count; i++) {
		const struct address_range *range = &table->ranges.items[i];

		if (address - range->start < range->end - range->start)
			array_push(&table->found, range->value);
	}
}

static void search(struct range_table *table, uint64_t address)
{
	const struct address_range *ranges = table->ranges.items;
	size_t low = 0;

	for (size_t high = table->ranges.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low; low = ranges[low - 1].enclosing)
		if (address < ranges[low - 1].end)
			array_push(&table->found, ranges[low - 1].value);
}

void range_table_find(struct range_table *table, uint64_t address)
{
	table->found.count = 0;
	if (!table->ranges.count)
		return;
	if (table->lookups == SCANS_BEFORE_SORTING)
		sort(table);
	if (table->lookups++ < SCANS_BEFORE_SORTING)
		scan(table, address);
	else
		search(table, address);
}

void range_table_free(struct range_table *table)
{
	array_free(&table->ranges);
	array_free(&table->found);
}
