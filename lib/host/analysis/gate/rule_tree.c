#include "host/analysis/gate/rule_tree.h"

#include "host/util/hash.h"
#include "host/util/text.h"
#include "shared/base/compiler.h"

bool is_string_function(const char *name)
{
	static const char *const prefixes[] = { "mem",   "str",   "stp",    "wcs",
		                                "wcp",   "wmem",  "bcmp",   "bcopy",
		                                "bzero", "index", "rindex", "rawmemchr" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (starts_with(name + strspn(name, "_"), prefixes[i]))
			return true;
	return false;
}

/*
 * The part of a pattern whose letters a frame must have. A function also matches under an alias,
 * and without its template arguments: see frame_matches().
 */
static char *binding_part(const struct frame_pattern *pattern)
{
	const char *glob = pattern->glob;

	if (pattern->kind != PATTERN_FUNCTION)
		return xstrndup(glob, strcspn(glob, "$"));
	glob += strspn(glob, "_");
	if (starts_with(glob, "clone"))
		return xstrdup("clone");
	return xstrndup(glob, strcmp(glob, BELOW_MAIN) == 0 ? 0 : strcspn(glob, "<"));
}

static uint32_t number_of(struct rule_tree *tree, const struct frame_pattern *pattern)
{
	uint64_t *known =
		id_map_slot(&tree->pattern_numbers,
	                    hash_text(hash_number(pattern->kind, pattern->line), pattern->glob));
	uint32_t number = (uint32_t)tree->patterns.count;

	if (*known) {
		free(pattern->glob);
		return (uint32_t)*known;
	}
	*known = number;
	array_push(&tree->patterns, *pattern);
	if (pattern->kind == PATTERN_ANY_FRAMES)
		return tree->any_frames = number;
	char *part = binding_part(pattern);

	pattern_index_add(&tree->index, part, "*?\\^", number);
	free(part);
	if (pattern->kind == PATTERN_FUNCTION && is_string_function(pattern->glob))
		array_push(&tree->string_functions, number);
	return number;
}

static uint64_t edge_key(uint32_t node, uint32_t pattern)
{
	return ((uint64_t)node + 1) << 32 | pattern;
}

uint32_t rule_tree_child(const struct rule_tree *tree, uint32_t node, uint32_t pattern)
{
	const uint64_t *child = id_map_find(&tree->children, edge_key(node, pattern));

	return child ? (uint32_t)*child : 0;
}

uint32_t rule_tree_root(const struct rule_tree *tree, uint32_t kind)
{
	return rule_tree_child(tree, 0, kind);
}

static uint32_t add_child(struct rule_tree *tree, uint32_t node, uint32_t pattern, uint32_t depth,
                          uint32_t rule)
{
	uint64_t *child = id_map_slot(&tree->children, edge_key(node, pattern));

	if (!*child) {
		struct rule_node added = { .pattern = node ? pattern : 0,
			                   .depth = depth,
			                   .next_sibling = tree->nodes.items[node].first_child,
			                   .first_rule = rule };

		*child = tree->nodes.items[node].first_child = (uint32_t)tree->nodes.count;
		array_push(&tree->nodes, added);
	}
	return (uint32_t)*child;
}

void rule_tree_add(struct rule_tree *tree, uint32_t kind, const struct frame_pattern *patterns,
                   size_t count, uint32_t rule)
{
	if (!tree->nodes.count) {
		array_push(&tree->nodes, (struct rule_node){ 0 });
		array_push(&tree->patterns, (struct frame_pattern){ 0 });
	}
	uint32_t node = add_child(tree, 0, kind, 0, rule);

	for (uint32_t i = 0; i < count; i++)
		node = add_child(tree, node, number_of(tree, &patterns[i]), i + 1, rule);
	if (!tree->nodes.items[node].ending_rule)
		tree->nodes.items[node].ending_rule = rule;
}

void rule_tree_free(struct rule_tree *tree)
{
	for (size_t i = 0; i < tree->patterns.count; i++)
		free(tree->patterns.items[i].glob);
	array_free(&tree->patterns);
	array_free(&tree->nodes);
	array_free(&tree->string_functions);
	id_map_free(&tree->children);
	id_map_free(&tree->pattern_numbers);
	pattern_index_free(&tree->index);
}
