#include "host/analysis/profile/profile.h"

#include "host/util/hash.h"
#include "shared/base/compiler.h"

#include <sys/param.h>

void profile_free(struct profile *profile)
{
	array_free(&profile->sites);
	array_free(&profile->timeline.samples);
	array_free(&profile->timeline.footprint);
	id_map_free(&profile->site_index);
	call_tree_free(&profile->calls);
	array_free(&profile->stacks);
	id_map_free(&profile->stack_index);
	holders_free_tables(&profile->holders);
	mapping_sites_free(&profile->mappings);
}

static uint64_t site_key(const struct frame *frame)
{
	return hash_number(0, frame ? frame->identity : 0);
}

uint32_t profile_site_at(struct profile *profile, const struct frame *frame)
{
	uint64_t *number = id_map_slot(&profile->site_index, site_key(frame));

	if (!*number) {
		array_push(&profile->sites, (struct site){ .frame = frame });
		*number = profile->sites.count;
	}
	return (uint32_t)*number - 1;
}

void profile_count(struct profile *profile, uint32_t site, enum measure measure, uint64_t amount)
{
	uint64_t *kept = &profile->sites.items[site].measures[measure];
	bool is_maximum = measure == MEASURE_CHAIN || measure == MEASURE_GROWTH;
	uint64_t added = is_maximum ? MAX(amount, *kept) - *kept : amount;

	*kept += added;
	profile->totals[measure] += added;
}

uint64_t *profile_stack_figures(struct profile *profile, const struct stack *stack)
{
	uint64_t *number = id_map_slot(&profile->stack_index, (uintptr_t)stack + 1);

	if (!*number) {
		array_push(&profile->stacks, (struct stack_figures){ .stack = stack });
		*number = profile->stacks.count;
	}
	return profile->stacks.items[*number - 1].figures;
}

void profile_forget_peak(struct profile *profile)
{
	for (size_t i = 0; i < profile->stacks.count; i++)
		profile->stacks.items[i].figures[FIGURE_PEAK_BYTES] = 0;
	for (size_t i = 0; i < profile->sites.count; i++)
		profile->sites.items[i].measures[MEASURE_PEAK] = 0;
	for (size_t i = 0; i < profile->calls.ends.count; i++)
		profile->calls.ends.items[i].weights[WEIGHT_PEAK] = 0;
	profile->totals[MEASURE_PEAK] = 0;
}

static int most_first(const void *left, const void *right, void *measure)
{
	const struct site *a = *(const struct site *const *)left;
	const struct site *b = *(const struct site *const *)right;
	enum measure first = *(enum measure *)measure;
	int order = ORDER(b->measures[first], a->measures[first]);

	if (!order)
		order = ORDER(b->measures[MEASURE_TOTAL], a->measures[MEASURE_TOTAL]);
	return order ? order : ORDER(site_key(a->frame), site_key(b->frame));
}

const struct site **profile_rank(const struct profile *profile, enum measure measure)
{
	const struct site **ranked = xcalloc(profile->sites.count + 1, sizeof(struct site *));
	size_t count = 0;

	for (size_t i = 0; i < profile->sites.count; i++)
		if (profile->sites.items[i].measures[measure])
			ranked[count++] = &profile->sites.items[i];
	qsort_r(ranked, count, sizeof(struct site *), most_first, &measure);
	return ranked;
}
