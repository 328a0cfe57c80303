/* The call sites and the timeline, for the HTML page. */
#include "host/report/html/html_data.h"
#include "host/report/json/profile_json.h"

enum {
	SITES_PER_MEASURE = 50
};

static void add_number(struct json_object *array, uint64_t number)
{
	json_object_array_add(array, json_object_new_uint64(number));
}

/* The first by each measure, so that the table's head is right however it is sorted. */
static struct json_object *sites_of(struct html_data *data, const struct profile *profile)
{
	struct json_object *array = json_object_new_array();
	bool *listed = xcalloc(profile->sites.count, sizeof *listed);

	for (enum measure measure = 0; measure < SITE_MEASURES; measure++) {
		const struct site **ranked = profile_rank(profile, measure);

		for (size_t i = 0; i < SITES_PER_MEASURE && ranked[i]; i++) {
			if (listed[ranked[i] - profile->sites.items])
				continue;
			struct json_object *object = json_object_new_object();

			listed[ranked[i] - profile->sites.items] = true;
			json_put(object, "frame", html_frame(data, ranked[i]->frame, true));
			json_put_measures(object, ranked[i]);
			json_object_array_add(array, object);
		}
		free(ranked);
	}
	free(listed);
	return array;
}

static struct json_object *sample_of(const struct sample *sample, size_t site_count)
{
	struct json_object *object = json_object_new_object();
	struct json_object *sites = json_object_new_array();

	for (size_t i = 0; i < site_count; i++)
		add_number(sites, sample->site_bytes[i]);
	json_put_number(object, "time_us", sample->time_us);
	json_put_number(object, "events", sample->events);
	json_put_number(object, "bytes", sample->live_bytes);
	json_put(object, "sites", sites);
	return object;
}

static struct json_object *footprint_of(const struct timeline *timeline)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < timeline->footprint.count; i++) {
		const struct footprint_point *point = &timeline->footprint.items[i];
		struct json_object *object = json_object_new_object();

		json_put_number(object, "time_us", point->time_us);
		json_put_number(object, "events", point->events);
		json_put_number(object, "mapped", point->mapped_bytes);
		json_put_number(object, "resident", point->resident_bytes);
		json_object_array_add(array, object);
	}
	return array;
}

static struct json_object *mappings_of(struct html_data *data, const struct mapping_sites *sites)
{
	struct json_object *array = json_object_new_array();
	struct mapping_site *ranked = mapping_sites_rank(sites);

	for (size_t i = 0; i < SITES_PER_MEASURE && i < sites->all.count; i++) {
		struct json_object *object = json_object_new_object();

		json_put(object, "frame", html_frame(data, ranked[i].frame, true));
		json_put_mapping_figures(object, &ranked[i]);
		json_object_array_add(array, object);
	}
	free(ranked);
	return array;
}

static struct json_object *timeline_of(struct html_data *data, const struct profile *profile)
{
	const struct timeline *timeline = &profile->timeline;
	struct json_object *object = json_object_new_object();
	struct json_object *frames = json_object_new_array();
	struct json_object *samples = json_object_new_array();

	for (size_t i = 0; i < timeline->site_count; i++)
		json_object_array_add(
			frames,
			html_frame(data, profile->sites.items[timeline->sites[i]].frame, true));
	for (size_t i = 0; i < timeline->samples.count; i++)
		json_object_array_add(samples,
		                      sample_of(&timeline->samples.items[i], timeline->site_count));
	json_put(object, "command", html_text(timeline->command));
	json_put_number(object, "peak", timeline->peak);
	json_put(object, "frames", frames);
	json_put(object, "samples", samples);
	json_put(object, "footprint", footprint_of(timeline));
	return object;
}

struct json_object *html_profile(struct html_data *data)
{
	const struct profile *profile = &data->result->profile;

	if (!result_has_profile(data->result))
		return NULL;
	struct json_object *object = json_object_new_object();

	json_put(object, "sites", sites_of(data, profile));
	json_put_number(object, "site_count", profile->sites.count);
	json_put(object, "timeline", timeline_of(data, profile));
	json_put(object, "holders", html_holders(data));
	json_put(object, "mappings", mappings_of(data, &profile->mappings));
	json_put_histograms(object, profile);
	return object;
}
