#include "host/trace/predictions.h"

#include "host/util/memory.h"

enum {
	/* glibc keeps any number of freed blocks up to this class, and few of the others. */
	LAST_FAST_CLASS = 8,
	MOST_FAST_FREES = 1 << 16,
	MOST_OTHER_FREES = 64
};

void predictions_free(struct predictions *known)
{
	for (size_t i = 0; i < LANE_COUNT; i++) {
		for (size_t j = 0; known->lanes[i] && j < CLASS_COUNT; j++)
			free(known->lanes[i]->classes[j].freed);
		free(known->lanes[i]);
	}
}

struct lane *predictions_add_lane(struct predictions *known, uint32_t thread)
{
	return known->lanes[thread % LANE_COUNT] = xcalloc(1, sizeof(struct lane));
}

void predictions_make_room(const struct lane *lane, struct class_history *history)
{
	size_t size_class = (size_t)(history - lane->classes);
	bool is_fast = size_class >= granules(0) && size_class <= LAST_FAST_CLASS;
	size_t count = freed_count(history);

	if (count == (is_fast ? MOST_FAST_FREES : MOST_OTHER_FREES)) {
		history->freed_end = mempcpy(history->freed, history->freed + count / 2,
		                             count / 2 * sizeof *history->freed);
		return;
	}
	size_t room = count ? 4 * count : MOST_OTHER_FREES;

	history->freed = xrealloc(history->freed, room * sizeof *history->freed);
	history->freed_end = history->freed + count;
	history->room_end = history->freed + room;
}
