#include "host/report/json/holders_json.h"

#include "host/stacks/frame_json.h"
#include "host/stacks/frame_text.h"

static void put_path(struct json_object *object, const struct holder_table *table,
                     const struct holder *holder)
{
	const struct frame *sites[TRACE_MAX_HOLDER_STEPS];
	struct json_object *names = json_object_new_array();
	struct json_object *locations = json_object_new_array();

	holder_path(table, holder, sites);
	for (uint32_t i = 0; i < holder->depth; i++) {
		struct json_object *location = json_object_new_object();
		char *name = frame_label(sites[i]);

		json_put_location(location, sites[i]);
		json_object_array_add(locations, location);
		json_object_array_add(names, json_of_text(name));
		free(name);
	}
	json_put(object, "path", names);
	json_put(object, "sites", locations);
}

static struct json_object *json_of_holder(const struct holder_table *table,
                                          const struct holder *holder, bool is_growth)
{
	struct json_object *object = json_object_new_object();

	json_put_text(object, "root", holder->root);
	json_put_flag(object, "shared", strstr(holder->root, TRACE_SHARED_MARK));
	put_path(object, table, holder);
	json_put_number(object, "bytes", holder->kept.bytes);
	json_put_number(object, "count", holder->kept.count);
	if (is_growth) {
		json_put_number(object, "bytes_before", holder->kept_before.bytes);
		json_put_number(object, "count_before", holder->kept_before.count);
		json_put_number(object, "gained_bytes", holder_amount(holder));
	}
	return object;
}

static struct json_object *json_of_table(const struct holder_table *table, uint64_t top,
                                         bool is_growth)
{
	if (!table->is_measured)
		return NULL;
	struct json_object *array = json_object_new_array();
	holder_list list = holders_rank(table);

	for (size_t i = 0; i < list.count && i < top; i++)
		json_object_array_add(array, json_of_holder(table, list.items[i], is_growth));
	array_free(&list);
	return array;
}

static struct json_object *json_of_moment(struct holder_moment moment)
{
	return json_of_number(moment.snapshot, moment.snapshot && !moment.differs);
}

static struct json_object *json_of_scan(const struct holders *holders)
{
	if (!holders->retained.is_measured)
		return NULL;
	struct json_object *object = json_object_new_object();

	json_put(object, "snapshot", json_of_moment(holders->retained.at));
	json_put(object, "since", json_of_moment(holders->growth.since));
	json_put_number(object, "bytes", holders->retained.total.bytes);
	json_put_number(object, "count", holders->retained.total.count);
	return object;
}

void json_put_holders(struct json_object *profile, const struct holders *holders, uint64_t top)
{
	json_put(profile, "retained", json_of_table(&holders->retained, top, false));
	json_put(profile, "retained_growth", json_of_table(&holders->growth, top, true));
	json_put(profile, "retained_scan", json_of_scan(holders));
}
