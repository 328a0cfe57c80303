/* The profile in the text report: a table for each question, then the histograms. */
#include "host/report/text/page.h"
#include "host/report/wording.h"

#include <sys/param.h>

enum {
	BAR_WIDTH = 30
};

/* Sorted by its first column; the second helps to judge it. */
static const struct table {
	const char *heading;
	enum measure first, second;
} tables[] = {
	{ "Who holds the peak", MEASURE_PEAK, MEASURE_CALLS },
	{ "Who allocates most often", MEASURE_CALLS, MEASURE_TOTAL },
	{ "Who allocates most bytes", MEASURE_TOTAL, MEASURE_CALLS },
	{ "Who makes short-lived blocks (freed before the next allocation)", MEASURE_TEMPORARY,
	  MEASURE_CALLS },
	{ "Who makes long realloc chains", MEASURE_CHAIN, MEASURE_REALLOCS },
	{ "Who grows steadily", MEASURE_GROWTH, MEASURE_LIVE },
	{ "Who still holds memory at the end", MEASURE_LIVE, MEASURE_CALLS },
};

static const struct {
	const char *title;
	bool is_bytes;
} columns[SITE_MEASURES] = {
	[MEASURE_PEAK] = { "at the peak", true },       [MEASURE_TOTAL] = { "allocated", true },
	[MEASURE_CALLS] = { "allocations", false },     [MEASURE_LIVE] = { "at the end", true },
	[MEASURE_TEMPORARY] = { "short-lived", false }, [MEASURE_REALLOCS] = { "reallocs", false },
	[MEASURE_CHAIN] = { "longest chain", false },   [MEASURE_GROWTH] = { "gained", true },
};

static struct phrase amount_phrase(const struct site *site, enum measure measure)
{
	return (columns[measure].is_bytes ? bytes_phrase : number_phrase)(site->measures[measure]);
}

static void put_share(struct page *page, uint64_t part, uint64_t whole)
{
	page_put(page, INK_FAINT, "%7.1f%%", 100 * (double)part / (double)whole);
}

static void put_row(struct page *page, const struct profile *profile, const struct table *table,
                    const struct site *site)
{
	page_put(page, INK_BOLD, "%16s", amount_phrase(site, table->first).text);
	if (table->first != MEASURE_CHAIN)
		put_share(page, site->measures[table->first], profile->totals[table->first]);
	else
		page_put(page, INK_PLAIN, "%8s", "");
	page_put(page, INK_PLAIN, "%15s   ", amount_phrase(site, table->second).text);
	page_site(page, site->frame);
	page_end_line(page);
}

static void put_more_sites(struct page *page, size_t count)
{
	if (count <= page->style.top)
		return;
	page_put(page, INK_FAINT, "   ... and %s",
	         count_phrase(count - page->style.top, "more site").text);
	page_end_line(page);
}

static void put_table(struct page *page, const struct result *result, const struct table *table)
{
	const struct site **ranked = profile_rank(&result->profile, table->first);
	size_t count = 0;

	page_heading(page, table->heading);
	if (table->first == MEASURE_PEAK && *ranked && page->names_programs)
		page_process(page, result->profile.timeline.command);
	if (*ranked)
		page_put(page, INK_FAINT, "%16s%8s%15s   call site", columns[table->first].title,
		         table->first == MEASURE_CHAIN ? "" : "share",
		         columns[table->second].title);
	else
		page_put(page, INK_FAINT, "   no call site");
	page_end_line(page);
	for (; ranked[count]; count++)
		if (count < page->style.top)
			put_row(page, &result->profile, table, ranked[count]);
	put_more_sites(page, count);
	free(ranked);
}

static void put_mappings(struct page *page, const struct mapping_sites *sites)
{
	struct mapping_site *ranked = mapping_sites_rank(sites);
	size_t count = sites->all.count;

	if (count) {
		page_heading(page, "Who maps memory outside the heap");
		page_put(page, INK_FAINT, "%16s%8s%15s%15s   call site", "at their peak", "calls",
		         "mapped in all", "at the end");
		page_end_line(page);
	}
	for (size_t i = 0; i < count && i < page->style.top; i++) {
		page_put(page, INK_BOLD, "%16s", bytes_phrase(ranked[i].peak_bytes).text);
		page_put(page, INK_PLAIN, " %7s%15s%15s   ", number_phrase(ranked[i].calls).text,
		         bytes_phrase(ranked[i].mapped_bytes).text,
		         bytes_phrase(ranked[i].live_bytes).text);
		page_site(page, ranked[i].frame);
		page_end_line(page);
	}
	put_more_sites(page, count);
	free(ranked);
}

static void put_histogram(struct page *page, const char *heading, const struct bucket *buckets,
                          size_t count, struct phrase (*label)(size_t bucket))
{
	static const char bar[BAR_WIDTH + 1] = "##############################";
	uint64_t most = 0;
	uint64_t all = 0;

	for (size_t i = 0; i < count; i++) {
		most = MAX(most, buckets[i].count);
		all += buckets[i].count;
	}
	if (!all)
		return;
	page_heading(page, heading);
	page_put(page, INK_FAINT, "%-20s%14s%8s%15s", "", "blocks", "share", "bytes");
	page_end_line(page);
	for (size_t i = 0; i < count; i++) {
		if (!buckets[i].count)
			continue;
		page_put(page, INK_PLAIN, "   %-17s%14s", label(i).text,
		         number_phrase(buckets[i].count).text);
		put_share(page, buckets[i].count, all);
		page_put(page, INK_PLAIN, "%15s   ", bytes_phrase(buckets[i].bytes).text);
		page_put(page, INK_LOCATION, "%.*s",
		         (int)howmany(buckets[i].count * BAR_WIDTH, most), bar);
		page_end_line(page);
	}
}

void page_profile(struct page *page, const struct result *result)
{
	if (!page->style.top || !result_has_profile(result))
		return;
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		put_table(page, result, &tables[i]);
	put_mappings(page, &result->profile.mappings);
	put_histogram(page, "Sizes", result->profile.sizes, SIZE_BUCKETS, size_bucket_phrase);
	put_histogram(page, "Lifetimes", result->profile.lifetimes, LIFETIME_BUCKETS,
	              lifetime_phrase);
}
