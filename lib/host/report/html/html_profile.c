/* The call sites, the timeline and the flame graphs, for the HTML page. */
#include "host/report/html/html_data.h"
#include "host/report/json/profile_json.h"

enum {
	SITES_PER_MEASURE = 50,
	FLAME_SIZE = 400000,
	FLAME_NODE_SIZE = 22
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
	json_put_histograms(object, profile);
	return object;
}

struct weighed_node {
	uint64_t total; /* with all that it calls */
	uint32_t node;
};

/* A caller is at least as heavy as its callees and has a smaller index, so it comes first. */
static int heaviest_first(const void *left, const void *right)
{
	const struct weighed_node *a = left;
	const struct weighed_node *b = right;

	return a->total != b->total ? ORDER(b->total, a->total) : ORDER(a->node, b->node);
}

/* Fills `nodes` with those that weigh anything, the heaviest first. Returns how many. */
static size_t weigh_nodes(const struct call_tree *tree, enum weight weight,
                          struct weighed_node *nodes)
{
	size_t count = 0;

	for (size_t i = tree->nodes.count; i--;) {
		nodes[i].node = (uint32_t)i;
		nodes[i].total += tree->nodes.items[i].weights[weight];
		if (i)
			nodes[tree->nodes.items[i].parent].total += nodes[i].total;
	}
	for (size_t i = 0; i < tree->nodes.count; i++)
		if (nodes[i].total)
			nodes[count++] = nodes[i];
	qsort(nodes, count, sizeof *nodes, heaviest_first);
	return count;
}

static void add_flame(struct html_data *data, struct json_object *flames,
                      const struct call_tree *tree, enum weight weight)
{
	struct weighed_node *nodes = xcalloc(tree->nodes.count, sizeof *nodes);
	uint32_t *positions = xcalloc(tree->nodes.count, sizeof *positions);
	struct json_object *object = json_object_new_object();
	struct json_object *numbers = json_object_new_array();
	size_t count = weigh_nodes(tree, weight, nodes);
	size_t limit = data->size + FLAME_SIZE;
	uint32_t shown = 0;

	for (; shown < count && data->size < limit; shown++, data->size += FLAME_NODE_SIZE) {
		const struct call_node *node = &tree->nodes.items[nodes[shown].node];

		positions[nodes[shown].node] = shown;
		add_number(numbers, positions[node->parent]);
		json_object_array_add(
			numbers, html_frame(data, tree->functions.items[node->function], false));
		add_number(numbers, nodes[shown].total);
	}
	json_put_text(object, "weight",
	              weight == WEIGHT_LIVE && data->result->window ? "window"
	                                                            : weight_name(weight));
	json_put(object, "nodes", numbers);
	json_put_number(object, "cutoff", shown < count ? nodes[shown].total : 0);
	json_object_array_add(flames, object);
	free(positions);
	free(nodes);
}

struct json_object *html_flames(struct html_data *data)
{
	struct json_object *flames = json_object_new_array();

	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
		struct call_tree spare = { 0 };

		add_flame(data, flames, result_call_tree(data->result, weight, &spare), weight);
		call_tree_free(&spare);
	}
	return flames;
}
