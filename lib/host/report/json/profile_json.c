#include "host/report/json/profile_json.h"

#include "host/report/json/holders_json.h"
#include "host/report/wording.h"
#include "host/stacks/frame_json.h"

static const struct {
	const char *key;
	const char *ranking; /* NULL if there is none by this measure */
} measures[SITE_MEASURES] = {
	[MEASURE_PEAK] = { "peak_bytes", "peak" },
	[MEASURE_TOTAL] = { "allocated_bytes", "allocated_bytes" },
	[MEASURE_CALLS] = { "allocations", "allocations" },
	[MEASURE_LIVE] = { "unfreed_bytes", "unfreed" },
	[MEASURE_TEMPORARY] = { "short_lived", "short_lived" },
	[MEASURE_REALLOCS] = { "reallocs", NULL },
	[MEASURE_CHAIN] = { "longest_realloc_chain", "realloc_chains" },
	[MEASURE_GROWTH] = { "growth_bytes", "growing" },
};

void json_put_measures(struct json_object *object, const struct site *site)
{
	for (enum measure measure = 0; measure < SITE_MEASURES; measure++)
		json_put_number(object, measures[measure].key, site->measures[measure]);
}

static struct json_object *json_of_call_site(const struct frame *frame)
{
	struct json_object *object = json_object_new_object();

	json_put_location(object, frame);
	json_put(object, "module", frame ? json_of_text(frame->module) : NULL);
	json_put(object, "address", frame ? json_of_address(frame->address) : NULL);
	return object;
}

void json_put_mapping_figures(struct json_object *object, const struct mapping_site *site)
{
	json_put_number(object, "peak_bytes", site->peak_bytes);
	json_put_number(object, "bytes", site->mapped_bytes);
	json_put_number(object, "count", site->calls);
	json_put_number(object, "unfreed_bytes", site->live_bytes);
}

static struct json_object *json_of_mappings(const struct mapping_sites *sites, uint64_t top)
{
	struct json_object *array = json_object_new_array();
	struct mapping_site *ranked = mapping_sites_rank(sites);

	for (size_t i = 0; i < top && i < sites->all.count; i++) {
		struct json_object *object = json_of_call_site(ranked[i].frame);

		json_put_mapping_figures(object, &ranked[i]);
		json_object_array_add(array, object);
	}
	free(ranked);
	return array;
}

static struct json_object *json_of_ranking(const struct profile *profile, enum measure measure,
                                           uint64_t top)
{
	struct json_object *array = json_object_new_array();
	const struct site **ranked = profile_rank(profile, measure);

	for (size_t i = 0; i < top && ranked[i]; i++) {
		struct json_object *object = json_of_call_site(ranked[i]->frame);

		json_put_measures(object, ranked[i]);
		json_object_array_add(array, object);
	}
	free(ranked);
	return array;
}

static struct json_object *add_bucket(struct json_object *array, struct phrase label,
                                      const struct bucket *bucket)
{
	struct json_object *object = json_object_new_object();

	json_put_text(object, "label", label.text);
	json_put_number(object, "count", bucket->count);
	json_put_number(object, "bytes", bucket->bytes);
	json_object_array_add(array, object);
	return object;
}

void json_put_histograms(struct json_object *object, const struct profile *profile)
{
	struct json_object *sizes = json_object_new_array();
	struct json_object *lifetimes = json_object_new_array();

	for (size_t i = 0; i < SIZE_BUCKETS; i++)
		if (profile->sizes[i].count)
			json_put(add_bucket(sizes, size_bucket_phrase(i), &profile->sizes[i]),
			         "max_size", json_object_new_uint64(size_bucket_limit(i)));
	for (size_t i = 0; i < LIFETIME_BUCKETS; i++)
		if (profile->lifetimes[i].count)
			add_bucket(lifetimes, lifetime_phrase(i), &profile->lifetimes[i]);
	json_put(object, "sizes", sizes);
	json_put(object, "lifetimes", lifetimes);
}

struct json_object *json_of_profile(const struct profile *profile, uint64_t top)
{
	struct json_object *object = json_object_new_object();

	json_put_number(object, "site_count", profile->sites.count);
	json_put_text(object, "peak_command", profile->timeline.command);
	for (enum measure measure = 0; measure < SITE_MEASURES; measure++)
		if (measures[measure].ranking)
			json_put(object, measures[measure].ranking,
			         json_of_ranking(profile, measure, top));
	json_put_holders(object, &profile->holders, top);
	json_put(object, "mappings", json_of_mappings(&profile->mappings, top));
	json_put_histograms(object, profile);
	return object;
}
