/* Who keeps the memory alive, and which holders grew, for the HTML page. */
#include "host/report/holder_wording.h"
#include "host/report/html/html_data.h"

enum {
	ROWS_IN_PAGE = 200
};

static struct json_object *row_of(struct html_data *data, const struct holder_table *table,
                                  const struct holder *holder)
{
	const struct frame *sites[TRACE_MAX_HOLDER_STEPS];
	struct json_object *row = json_object_new_object();
	struct json_object *path = json_object_new_array();
	struct block_count gain = holder_gain(holder->kept, holder->kept_before);

	holder_path(table, holder, sites);
	for (uint32_t i = 0; i < holder->depth; i++)
		json_object_array_add(path, html_frame(data, sites[i], true));
	json_put(row, "root", html_text(holder->root));
	json_put(row, "path", path);
	json_put_number(row, "bytes", holder->kept.bytes);
	json_put_number(row, "count", holder->kept.count);
	json_put_number(row, "gained_bytes", gain.bytes);
	json_put_number(row, "gained_count", gain.count);
	return row;
}

static struct json_object *table_of(struct html_data *data, const struct holder_table *table,
                                    bool is_growth)
{
	if (!table->is_measured)
		return NULL;
	struct json_object *object = json_object_new_object();
	struct json_object *rows = json_object_new_array();
	holder_list list = holders_rank(table);

	for (size_t i = 0; i < list.count && i < ROWS_IN_PAGE; i++)
		html_append(data, rows, row_of(data, table, list.items[i]));
	json_put(object, "heading", html_take_text(holders_heading(table, is_growth)));
	json_put_number(object, "bytes", table->total.bytes);
	json_put_number(object, "row_count", list.count);
	json_put(object, "rows", rows);
	array_free(&list);
	return object;
}

struct json_object *html_holders(struct html_data *data)
{
	const struct holders *holders = &data->result->profile.holders;
	struct json_object *object = json_object_new_object();

	json_put(object, "retained", table_of(data, &holders->retained, false));
	json_put(object, "growth", table_of(data, &holders->growth, true));
	json_put_text(object, "advice", holders_missing_advice);
	return object;
}
