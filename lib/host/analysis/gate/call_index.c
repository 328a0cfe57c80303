#include "host/analysis/gate/call_index.h"

#include "host/util/hash.h"

/* The key at `count` is one that the whole family has, and that stands for an empty set. */
static uint64_t key_at(const struct call_set *set, size_t position)
{
	return hash_number(set->family, position < set->count ? set->calls[position].name_hash : 0);
}

static uint64_t rarest_key(const struct call_index *index, const struct call_set *set)
{
	uint64_t rarest = key_at(set, set->count);
	uint32_t fewest = UINT32_MAX;

	for (size_t i = 0; i < set->required; i++) {
		uint32_t count = multimap_count(&index->by_each, key_at(set, i));

		if (count < fewest) {
			rarest = key_at(set, i);
			fewest = count;
		}
	}
	return rarest;
}

void call_index_add(struct call_index *index, const struct call_set *set, uint32_t item)
{
	array_push(&index->sets, (struct indexed_set){ *set, item });
	for (size_t i = 0; i <= set->count; i++)
		multimap_add(&index->by_each, key_at(set, i), item);
}

void call_index_complete(struct call_index *index)
{
	for (size_t i = 0; i < index->sets.count; i++)
		multimap_add(&index->by_rarest, rarest_key(index, &index->sets.items[i].set),
		             index->sets.items[i].item);
	array_free(&index->sets);
}

/* Whether the search goes on. */
static bool visit_list(struct multimap *map, uint64_t key,
                       enum visit_outcome (*visit)(uint32_t item, void *context), void *context)
{
	struct multimap_link *before = multimap_head(map, key);

	for (struct multimap_link *link; (link = multimap_next(map, before));) {
		enum visit_outcome outcome = visit(link->value, context);

		if (outcome == VISIT_DONE)
			return false;
		if (outcome == VISIT_DROP)
			before->next = link->next;
		else
			before = link;
	}
	return true;
}

void call_index_search(struct call_index *index, const struct call_set *set,
                       enum visit_outcome (*visit)(uint32_t item, void *context), void *context)
{
	bool goes_on = multimap_count(&index->by_each, key_at(set, set->count)) &&
	               visit_list(&index->by_each, rarest_key(index, set), visit, context);

	for (size_t i = 0; goes_on && i <= set->count; i++)
		goes_on = visit_list(&index->by_rarest, key_at(set, i), visit, context);
}

void call_index_free(struct call_index *index)
{
	array_free(&index->sets);
	multimap_free(&index->by_each);
	multimap_free(&index->by_rarest);
}
