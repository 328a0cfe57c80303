/*
 * The stacks behind the flame graph. The page gets them whole and sums them itself, in either
 * direction. Of a tree too large for that it gets the heaviest stacks, and the sums of the others
 * by caller and by call site, so that no weight is lost.
 */
#include "host/report/html/html_data.h"

#include <sys/param.h>

/* In bytes of the page. */
enum {
	PROFILE_TREE_SIZE = 3000000,
	OTHER_TREE_SIZE = 400000,
	USUAL_CALL_SIZE = 5,
	USUAL_STACK_SIZE = 16
};

/* A number is written five bits to a character, the lowest first; see unpack() in flame_tree.js. */
enum {
	FIRST_DIGIT = '?',
	DIGIT_BASE = 32
};

typedef ARRAY(char) packed_numbers;

struct packer {
	struct html_data *data;
	const struct call_tree *tree;
	unsigned weights;    /* a bit for each that the page takes from this tree */
	uint32_t *positions; /* of the nodes among the page's calls; 0 for the root and those left
	                        out */
	uint32_t call_count;
	ARRAY(uint32_t) path;
	packed_numbers calls, stacks, cut_stacks, cut_sites;
};

static void pack(packed_numbers *packed, uint64_t number)
{
	for (; number >= DIGIT_BASE; number /= DIGIT_BASE)
		array_push(packed, (char)(FIRST_DIGIT + DIGIT_BASE + number % DIGIT_BASE));
	array_push(packed, (char)(FIRST_DIGIT + number));
}

static void pack_weights(const struct packer *packer, packed_numbers *packed,
                         const uint64_t *weights)
{
	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
		if (packer->weights >> weight & 1)
			pack(packed, weights[weight]);
}

static void put_packed(struct json_object *object, const char *key, packed_numbers *packed)
{
	array_push(packed, '\0');
	json_put(object, key, json_object_new_string(packed->items));
	array_free(packed);
}

/* Leaves the nodes on the way in `packer->path`. */
static uint32_t nearest_kept_node(struct packer *packer, uint32_t node)
{
	for (packer->path.count = 0; node && !packer->positions[node];
	     node = packer->tree->nodes.items[node].parent)
		array_push(&packer->path, node);
	return node;
}

static void keep_stack(struct packer *packer, const struct stack_end *end)
{
	const struct call_tree *tree = packer->tree;
	struct html_data *data = packer->data;

	nearest_kept_node(packer, end->node);
	data->size += USUAL_STACK_SIZE + USUAL_CALL_SIZE * packer->path.count;
	while (packer->path.count) {
		uint32_t index = packer->path.items[--packer->path.count];
		const struct call_node *node = &tree->nodes.items[index];

		packer->positions[index] = ++packer->call_count;
		pack(&packer->calls, packer->call_count - packer->positions[node->parent]);
		pack(&packer->calls,
		     html_frame_index(data, tree->functions.items[node->function], false));
	}
	pack(&packer->stacks, packer->positions[end->node]);
	pack(&packer->stacks, html_frame_index(data, end->site, true));
	pack_weights(packer, &packer->stacks, end->weights);
}

struct ranked_end {
	const struct stack_end *end;
	double share; /* the largest that it has of any weight */
};

struct sum {
	uint64_t weights[WEIGHT_COUNT];
};

static void add_to_sum(struct sum *sum, const struct stack_end *end)
{
	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
		sum->weights[weight] += end->weights[weight];
}

static void pack_sums(const struct packer *packer, packed_numbers *packed, struct sum *sums,
                      size_t count)
{
	static const struct sum nothing;

	for (size_t i = 0; i < count; i++) {
		if (memcmp(&sums[i], &nothing, sizeof nothing) == 0)
			continue;
		pack(packed, i);
		pack_weights(packer, packed, sums[i].weights);
	}
}

static void sum_cut_stacks(struct packer *packer, const struct ranked_end *cut, size_t count)
{
	struct html_data *data = packer->data;
	size_t frame_count = json_object_array_length(data->frames);
	struct sum *by_call = xcalloc(packer->call_count + 1, sizeof *by_call);
	struct sum *by_site = xcalloc(frame_count, sizeof *by_site);

	for (size_t i = 0; i < count; i++) {
		const struct stack_end *end = cut[i].end;

		add_to_sum(&by_call[packer->positions[nearest_kept_node(packer, end->node)]], end);
		if (html_has_frame(data, end->site, true))
			add_to_sum(&by_site[html_frame_index(data, end->site, true)], end);
	}
	pack_sums(packer, &packer->cut_stacks, by_call, packer->call_count + 1);
	pack_sums(packer, &packer->cut_sites, by_site, frame_count);
	free(by_call);
	free(by_site);
}

static int largest_share_first(const void *left, const void *right)
{
	const struct ranked_end *a = left;
	const struct ranked_end *b = right;

	return a->share != b->share ? ORDER(b->share, a->share) : ORDER(a->end, b->end);
}

/* The caller frees it. */
static struct ranked_end *rank_ends(const struct packer *packer, const struct sum *total)
{
	const struct stack_end *ends = packer->tree->ends.items;
	size_t count = packer->tree->ends.count;
	struct ranked_end *ranked = xcalloc(count, sizeof *ranked);

	for (size_t i = 0; i < count; i++) {
		ranked[i].end = &ends[i];
		for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
			if (packer->weights >> weight & 1 && ends[i].weights[weight])
				ranked[i].share = MAX(ranked[i].share,
				                      (double)ends[i].weights[weight] /
				                              (double)total->weights[weight]);
	}
	qsort(ranked, count, sizeof *ranked, largest_share_first);
	return ranked;
}

static struct json_object *weight_names(const struct packer *packer)
{
	struct json_object *names = json_object_new_array();

	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
		bool is_window = weight == WEIGHT_LIVE && packer->data->result->window;

		if (packer->weights >> weight & 1)
			json_object_array_add(
				names, json_of_text(is_window ? "window" : weight_name(weight)));
	}
	return names;
}

static struct json_object *tree_of(struct html_data *data, const struct call_tree *tree,
                                   unsigned weights, size_t room)
{
	struct packer packer = { data, tree, weights,
		                 .positions = xcalloc(tree->nodes.count, sizeof(uint32_t)) };
	struct json_object *object = json_object_new_object();
	size_t limit = data->size + room;
	struct sum total = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < tree->ends.count; i++)
		add_to_sum(&total, &tree->ends.items[i]);
	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
		if (!total.weights[weight])
			packer.weights &= ~(1U << weight);
	struct ranked_end *ranked = rank_ends(&packer, &total);

	while (kept < tree->ends.count && data->size < limit)
		keep_stack(&packer, ranked[kept++].end);
	sum_cut_stacks(&packer, ranked + kept, tree->ends.count - kept);
	json_put(object, "weights", weight_names(&packer));
	put_packed(object, "calls", &packer.calls);
	put_packed(object, "stacks", &packer.stacks);
	put_packed(object, "cut_stacks", &packer.cut_stacks);
	put_packed(object, "cut_sites", &packer.cut_sites);
	array_free(&packer.path);
	free(packer.positions);
	free(ranked);
	return object;
}

struct json_object *html_call_trees(struct html_data *data)
{
	const struct call_tree *profile_tree = &data->result->profile.calls;
	struct json_object *trees = json_object_new_array();
	unsigned profile_weights = 0;

	for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
		struct call_tree spare = { 0 };

		if (result_call_tree(data->result, weight, &spare) == profile_tree)
			profile_weights |= 1U << weight;
		else if (spare.ends.count)
			json_object_array_add(trees,
			                      tree_of(data, &spare, 1U << weight, OTHER_TREE_SIZE));
		call_tree_free(&spare);
	}
	if (profile_weights)
		json_object_array_add(
			trees, tree_of(data, profile_tree, profile_weights, PROFILE_TREE_SIZE));
	return trees;
}
