#include "host/report/diff.h"

#include "host/report/json/json_report.h"
#include "host/report/text/page.h"
#include "host/report/wording.h"
#include "host/util/hash.h"

enum {
	SITES_SHOWN = 15
};

/* The sites of one run that have the same function and line text, which survive a rebuild. */
struct site_total {
	const struct frame *frame;
	uint64_t allocations, allocated_bytes, peak_bytes;
};

struct site_change {
	uint64_t key;
	struct site_total old, now;
};

struct site_changes {
	bool are_known; /* JSON reports keep no sites */
	ARRAY(struct site_change) list;
};

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static int largest_first(const void *left, const void *right)
{
	const struct site_change *a = left;
	const struct site_change *b = right;
	const uint64_t keys[][2] = {
		{ distance(a->old.peak_bytes, a->now.peak_bytes),
		  distance(b->old.peak_bytes, b->now.peak_bytes) },
		{ distance(a->old.allocations, a->now.allocations),
		  distance(b->old.allocations, b->now.allocations) },
		{ a->key, b->key },
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] > keys[i][1] ? -1 : 1;
	return 0;
}

static void add_sites(struct site_changes *changes, struct id_map *index,
                      const struct profile *profile, bool is_old)
{
	array_reserve(&changes->list, changes->list.count + profile->sites.count + 1);
	for (size_t i = 0; i < profile->sites.count; i++) {
		const struct site *site = &profile->sites.items[i];
		struct path_call call =
			site->frame ? path_call_of_frame(site->frame) : path_call_make("", 0, 0);
		uint64_t key = hash_number(call.name_hash, call.line_hash);
		uint64_t *number = id_map_slot(index, key);

		if (!*number) {
			array_push(&changes->list, (struct site_change){ .key = key });
			*number = changes->list.count;
		}
		struct site_change *change = &changes->list.items[*number - 1];
		struct site_total *total = is_old ? &change->old : &change->now;

		total->frame = total->frame ? total->frame : site->frame;
		total->allocations += site->measures[MEASURE_CALLS];
		total->allocated_bytes += site->measures[MEASURE_TOTAL];
		total->peak_bytes += site->measures[MEASURE_PEAK];
	}
}

static bool has_changed(const struct site_change *change)
{
	return change->old.allocations != change->now.allocations ||
	       change->old.peak_bytes != change->now.peak_bytes ||
	       change->old.allocated_bytes != change->now.allocated_bytes;
}

static struct site_changes compare_sites(const struct result *old, const struct result *now)
{
	struct site_changes changes = { .are_known = result_has_profile(old) &&
		                                     result_has_profile(now) };
	struct id_map index = { 0 };
	size_t kept = 0;

	if (!changes.are_known)
		return changes;
	add_sites(&changes, &index, &old->profile, true);
	add_sites(&changes, &index, &now->profile, false);
	id_map_free(&index);
	for (size_t i = 0; i < changes.list.count; i++)
		if (has_changed(&changes.list.items[i]))
			changes.list.items[kept++] = changes.list.items[i];
	changes.list.count = kept;
	if (changes.list.count)
		qsort(changes.list.items, changes.list.count, sizeof *changes.list.items,
		      largest_first);
	return changes;
}

static const struct frame *changed_frame(const struct site_change *change)
{
	return change->now.frame ? change->now.frame : change->old.frame;
}

static void put_change(struct page *page, uint64_t before, uint64_t after)
{
	struct phrase number = number_phrase(distance(before, after));

	if (before == after)
		page_put(page, INK_FAINT, "%16s", "0");
	else
		page_put(page, after > before ? INK_WARNING : INK_GOOD, "%*c%s",
		         16 - (int)strlen(number.text), after > before ? '+' : '-', number.text);
}

static void put_total(struct page *page, const char *label, uint64_t before, uint64_t after)
{
	page_put(page, INK_PLAIN, "   %-16s%16s%16s", label, number_phrase(before).text,
	         number_phrase(after).text);
	put_change(page, before, after);
	page_end_line(page);
}

static void put_totals(struct page *page, const struct summary *old, const struct summary *now)
{
	page_end_line(page);
	page_put(page, INK_BOLD, "%-19s%16s%16s%16s", "Totals", "old", "new", "change");
	page_end_line(page);
	put_total(page, "allocations", old->allocations, now->allocations);
	put_total(page, "allocated bytes", old->allocated_bytes, now->allocated_bytes);
	put_total(page, "peak bytes", old->peak_bytes, now->peak_bytes);
	put_total(page, "unfreed bytes", old->unfreed_bytes, now->unfreed_bytes);
	if (old->scanned && now->scanned)
		put_total(page, "lost bytes", old->lost_bytes, now->lost_bytes);
	put_total(page, "errors", old->errors, now->errors);
}

static void put_sites(struct page *page, const struct site_changes *changes)
{
	size_t shown = page_room(page, changes->list.count, SITES_SHOWN);

	if (!changes->are_known) {
		page_end_line(page);
		page_put(page, INK_PLAIN, "For the change by call site, compare two traces.");
		page_end_line(page);
	}
	if (!shown)
		return;
	page_heading(page, "Change by call site");
	page_put(page, INK_FAINT, "%16s%16s%16s", "peak bytes", "allocations", "bytes");
	page_end_line(page);
	for (const struct site_change *change = changes->list.items;
	     change < changes->list.items + shown; change++) {
		put_change(page, change->old.peak_bytes, change->now.peak_bytes);
		put_change(page, change->old.allocations, change->now.allocations);
		put_change(page, change->old.allocated_bytes, change->now.allocated_bytes);
		page_put(page, INK_PLAIN, "   ");
		page_site(page, changed_frame(change));
		page_end_line(page);
	}
	page_omitted(page, shown, changes->list.count);
}

void write_diff_text(FILE *out, const struct result *old, const struct result *now,
                     const struct report_style *style)
{
	struct page page = page_open(out, now, style);
	struct site_changes changes = compare_sites(old, now);

	page_verdict(&page, now);
	page_gated_findings(&page, now);
	page_fixed(&page, now);
	page_other_findings(&page, now);
	put_totals(&page, &old->summary, &now->summary);
	put_sites(&page, &changes);
	array_free(&changes.list);
	page_close(&page);
}

static struct json_object *json_of_change(uint64_t before, uint64_t after)
{
	struct json_object *object = json_object_new_object();

	json_put_number(object, "old", before);
	json_put_number(object, "new", after);
	json_put(object, "change", json_object_new_int64((int64_t)(after - before)));
	return object;
}

static struct json_object *json_of_sites(const struct site_changes *changes)
{
	struct json_object *array = changes->are_known ? json_object_new_array() : NULL;

	for (size_t i = 0; i < changes->list.count; i++) {
		const struct site_change *change = &changes->list.items[i];
		struct json_object *object = json_object_new_object();

		json_put_location(object, changed_frame(change));
		json_put(object, "allocations",
		         json_of_change(change->old.allocations, change->now.allocations));
		json_put(object, "allocated_bytes",
		         json_of_change(change->old.allocated_bytes, change->now.allocated_bytes));
		json_put(object, "peak_bytes",
		         json_of_change(change->old.peak_bytes, change->now.peak_bytes));
		json_object_array_add(array, object);
	}
	return array;
}

void write_diff_json(FILE *out, const struct result *old, const struct result *now)
{
	struct json_printer printer = { .out = out };
	struct site_changes changes = compare_sites(old, now);
	struct json_frames frames = { 0 };

	json_print_member(&printer, "schema", json_object_new_int(REPORT_SCHEMA));
	json_print_member(&printer, "verdict", json_of_text(verdict_name(now->verdict)));
	json_print_member(&printer, "incomplete", json_of_gaps(now));
	json_print_member(&printer, "coverage", json_of_coverage(now));
	json_print_member(&printer, "old_summary", json_of_summary(&old->summary));
	json_print_member(&printer, "summary", json_of_summary(&now->summary));
	json_print_member(&printer, "budgets", json_of_budgets(now));
	for (enum novelty novelty = NOVELTY_NEW; novelty <= NOVELTY_GROWN; novelty++) {
		json_begin_array(&printer, novelty_name(novelty));
		for (size_t i = 0; i < now->findings.count; i++)
			if (now->findings.items[i]->novelty == novelty)
				json_print_element(
					&printer, json_of_finding(&frames, now->findings.items[i]));
		json_end_array(&printer);
	}
	json_print_member(&printer, "fixed", json_of_fixed(now));
	json_print_member(&printer, "sites", json_of_sites(&changes));
	json_print_end(&printer);
	json_frames_free(&frames);
	array_free(&changes.list);
}
