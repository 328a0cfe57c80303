#include "host/report/wording.h"

#include "host/stacks/readable_name.h"
#include "host/trace/footprint.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

enum {
	LARGEST_EXACT_SIZE = 999999,
	UNCHECKED_PARTS_NAMED = 3
};

PRINTF_LIKE(1) static struct phrase phrase_of(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
	va_end(arguments);
	return phrase;
}

struct phrase number_phrase(uint64_t number)
{
	struct phrase digits = phrase_of("%" PRIu64, number);
	struct phrase grouped = { "" };
	char *out = grouped.text;

	for (const char *at = digits.text; *at; at++) {
		if (at > digits.text && strlen(at) % 3 == 0)
			*out++ = ',';
		*out++ = *at;
	}
	return grouped;
}

struct phrase count_phrase(uint64_t count, const char *noun)
{
	const char *ending = noun[strlen(noun) - 1] == 's' || strstr(noun, "sh") ? "es" : "s";

	return phrase_of("%s %s%s", number_phrase(count).text, noun, count == 1 ? "" : ending);
}

struct phrase bytes_phrase(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double value = (double)bytes / 1024;

	if (bytes <= LARGEST_EXACT_SIZE)
		return count_phrase(bytes, "byte");
	for (; value >= 1000; unit++)
		value /= 1024;
	return phrase_of("%.1f %ciB", value, *unit);
}

struct phrase size_bucket_phrase(size_t bucket)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	size_t log2 = bucket + SMALLEST_SIZE_LOG2;

	return phrase_of("up to %d %s", 1 << log2 % 10, units[log2 / 10]);
}

struct phrase lifetime_phrase(size_t bucket)
{
	static const char *const names[LIFETIME_BUCKETS] = {
		[LIFETIME_TEMPORARY] = "short-lived", [LIFETIME_10_MS] = "under 10 ms",
		[LIFETIME_100_MS] = "under 100 ms",   [LIFETIME_1_S] = "under 1 s",
		[LIFETIME_10_S] = "under 10 s",       [LIFETIME_100_S] = "under 100 s",
		[LIFETIME_LONGER] = "100 s or more",  [LIFETIME_UNTIMED] = "freed later",
		[LIFETIME_UNFREED] = "never freed",
	};

	return phrase_of("%s", names[bucket]);
}

char *describe_finding(const struct finding *finding)
{
	if (!finding_is_leak(finding))
		return xstrdup(finding->first.description);
	struct phrase bytes = bytes_phrase(finding->bytes);
	struct phrase blocks = count_phrase(finding->count, "block");

	if (finding->kind == FINDING_UNFREED)
		return xasprintf("%s in %s still allocated at the end", bytes.text, blocks.text);
	if (finding->indirect_count == finding->count)
		return xasprintf("%s in %s lost indirectly", bytes.text, blocks.text);
	if (!finding->indirect_count)
		return xasprintf("%s in %s lost", bytes.text, blocks.text);
	return xasprintf("%s in %s lost (%s directly, %s indirectly)", bytes.text, blocks.text,
	                 number_phrase(finding->count - finding->indirect_count).text,
	                 number_phrase(finding->indirect_count).text);
}

char *describe_names(const struct name_list *list)
{
	char *text = NULL;

	for (size_t i = 0; i < list->count; i++)
		text = reconcat(text, text ? text : "", text ? "; " : "", list->names[i], NULL);
	return text && list->has_more ? reconcat(text, text, "; and more", NULL) : text;
}

char *describe_shape(const struct finding *finding)
{
	const struct leak_shape *shape = &finding->shape;
	bool is_one = finding->count - finding->indirect_count == 1;

	if (!shape->link_count)
		return NULL;
	return xasprintf("%s %s (%s)%s", is_one ? "its root holds" : "its roots hold",
	                 count_phrase(shape->held_count, "more lost block").text,
	                 bytes_phrase(shape->held_bytes).text,
	                 shape->rings ? ", and a ring of pointers leads back" : "");
}

char *describe_budget(const struct result *result, enum budget_kind kind)
{
	const struct budget *budget = &result->budgets[kind];
	const char *unit = kind == BUDGET_ALLOCATIONS ? "allocation" : "byte";
	struct phrase actual = number_phrase(budget->actual);
	struct phrase limit = count_phrase(budget->limit, unit);

	if (budget->actual <= budget->limit)
		return xasprintf("--%s kept: %s of %s", budget_name(kind), actual.text, limit.text);
	return xasprintf("--%s exceeded by %s: %s against a limit of %s", budget_name(kind),
	                 count_phrase(budget->actual - budget->limit, unit).text, actual.text,
	                 limit.text);
}

char *describe_checked(const struct result *result)
{
	const struct coverage *coverage = &result->coverage;
	const char *leaks = result->summary.scanned ? "leaks, " : "";
	uint64_t all = coverage->accesses_checked + coverage->guards_only + coverage->log_only;
	uint64_t best =
		coverage->accesses_checked ? coverage->accesses_checked : coverage->guards_only;

	if (!all)
		return xstrdup("nothing");
	if (!best)
		return xstrdup(*leaks ? "leaks" : "what was never freed");
	char *text = concat(leaks, "frees, and ",
	                    coverage->accesses_checked ? "reads and writes of the heap"
	                                               : "damage to guards and freed blocks",
	                    NULL);

	if (best == all)
		return text;
	return reconcat(text, text, " (in ", number_phrase(best).text, " of ",
	                count_phrase(all, "process").text, ")", NULL);
}

char *describe_unchecked(const struct result *result, bool names_all)
{
	size_t count = result->coverage.unchecked.count;
	size_t named = names_all || count <= UNCHECKED_PARTS_NAMED ? count : UNCHECKED_PARTS_NAMED;
	char *text = NULL;

	for (size_t i = 0; i < named; i++)
		text = reconcat(text, text ? text : "", text ? "; " : "",
		                result->coverage.unchecked.items[i], NULL);
	if (named < count)
		text = reconcat(text, text, "; and ", number_phrase(count - named).text, " more",
		                NULL);
	return text;
}

/* Whether a check found the damaged bytes some time after the write. */
static bool is_late_damage(const struct finding *finding)
{
	return finding_kinds[finding->kind].leaves_damage && finding->first.moment != MOMENT_ACCESS;
}

char *watch_command(const struct finding *finding)
{
	const struct example *first = &finding->first;

	if (!is_late_damage(finding) || !first->request || !first->command || !*first->command)
		return NULL;
	struct phrase failing = phrase_of(" --fail-at=%" PRIu64, first->injection.request);

	return xasprintf("heaptrace record --watch=%" PRIu64 "%s -- %s", first->request,
	                 first->injection.request ? failing.text : "", first->command);
}

size_t damaged_bytes_kept(const struct finding *finding)
{
	if (!is_late_damage(finding))
		return 0;
	return MIN(finding->first.length, (uint64_t)finding->first.bytes_known);
}

const char *novelty_name(enum novelty novelty)
{
	static const char *const names[] = {
		[NOVELTY_NEW] = "new", [NOVELTY_GROWN] = "grown", [NOVELTY_KNOWN] = "known"
	};

	return names[novelty];
}

static struct phrase detection_label(const struct finding *finding)
{
	static const char *const moments[MOMENT_COUNT] = {
		[MOMENT_REUSE] = "noticed later, in an unrelated call",
		[MOMENT_EXIT] = "noticed at exit",
		[MOMENT_CRASH] = "noticed at a crash",
		[MOMENT_CHECK] = "noticed in a check of the heap",
		[MOMENT_ACCESS] = "accessed",
	};
	const char *call = call_name(finding->first.released_by);

	if (!kind_is_heap_error(finding->kind))
		return phrase_of(finding->kind == FINDING_CRASH ? "crashed" : "stopped");
	if (finding->first.moment != MOMENT_FREE)
		return phrase_of("%s", moments[finding->first.moment]);
	if (!finding_culprit(finding))
		return phrase_of("noticed at %s", call);
	return phrase_of("released %sby %s", finding->first.free_stack ? "again " : "", call);
}

size_t finding_stacks(const struct finding *finding,
                      struct labelled_stack stacks[MAX_FINDING_STACKS])
{
	const struct example *first = &finding->first;
	const struct stack *culprit = finding_culprit(finding);
	const struct labelled_stack all[] = {
		{ detection_label(finding), culprit },
		{ phrase_of("allocated by %s", call_name(first->allocated_by)), first->stack },
		{ { "freed" }, first->free_stack },
		{ detection_label(finding), culprit ? NULL : first->detected_stack },
		{ phrase_of("after request %" PRIu64 " was made to fail", first->injection.request),
		  first->injection.stack },
	};
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i].stack)
			stacks[count++] = all[i];
	return count;
}

char *finding_title(const struct finding *finding)
{
	const struct frame *site = finding_site(finding);
	char *title = describe_finding(finding);

	if (!site || !site->function)
		return title;
	char *name = readable_name(site->function);

	title = reconcat(title, title, ", in ", name, NULL);
	free(name);
	return title;
}

enum exemption exemption_of(const struct finding *finding)
{
	if (finding->expected_death)
		return EXEMPT_DEATH;
	if (finding->advisory)
		return finding->kind == FINDING_UNFREED ? EXEMPT_UNSCANNED : EXEMPT_HELPER;
	return finding->novelty == NOVELTY_KNOWN ? EXEMPT_KNOWN : EXEMPT_TOLERATED;
}

const char *exemption_heading(enum exemption exemption)
{
	static const char *const headings[EXEMPTION_COUNT] = {
		[EXEMPT_TOLERATED] = "Not gated: within the budget, or left out by --fail-on",
		[EXEMPT_KNOWN] = "Not gated: in the baseline",
		[EXEMPT_UNSCANNED] = "Not gated: with no final leak scan, these may be in use",
		[EXEMPT_DEATH] = "Not gated: in children that died on purpose",
		[EXEMPT_HELPER] = "Not gated: in helper or skipped processes",
	};

	return headings[exemption];
}

char *describe_footprint(const struct footprint *footprint)
{
	struct phrase mapped = bytes_phrase(footprint->peak_mapped_bytes);
	struct phrase resident = bytes_phrase(footprint->peak_rss_bytes);

	if (!footprint->peak_mapped_bytes)
		return footprint->peak_rss_bytes ? xasprintf("peak %s resident", resident.text)
		                                 : NULL;
	if (!footprint->peak_rss_bytes)
		return xasprintf("peak %s mapped outside the heap", mapped.text);
	return xasprintf("peak %s resident, peak %s mapped outside the heap", resident.text,
	                 mapped.text);
}

const char *footprint_part_name(enum footprint_part part)
{
	static const char *const names[FOOTPRINT_PARTS] = {
		[FOOTPRINT_BLOCKS] = "live blocks",
		[FOOTPRINT_SLACK] = "allocator's slack",
		[FOOTPRINT_OLDER_BLOCKS] = "older blocks and slack",
		[FOOTPRINT_MAPPINGS] = "mappings",
		[FOOTPRINT_FILES] = "code and files",
		[FOOTPRINT_STACKS_AND_GLOBALS] = "stacks and globals",
		[FOOTPRINT_HEAPTRACE] = "heaptrace's own",
	};

	return names[part];
}

char *describe_resident_parts(const struct footprint *footprint)
{
	uint64_t sum = footprint_sum_of_parts(footprint);
	char *text = sum ? xasprintf("when %s was resident", bytes_phrase(sum).text) : NULL;
	const char *separator = ": ";

	for (size_t i = 0; text && i < FOOTPRINT_PARTS; i++) {
		if (!footprint->parts[i])
			continue;
		text = reconcat(text, text, separator, footprint_part_name(i), " ",
		                bytes_phrase(footprint->parts[i]).text, NULL);
		separator = ", ";
	}
	return text;
}
