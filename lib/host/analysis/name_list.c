#include "host/analysis/name_list.h"

#include <string.h>

void name_list_add(struct name_list *list, const char *name)
{
	if (!name)
		return;
	for (size_t i = 0; i < list->count; i++) {
		const char *listed = list->names[i];
		int order = name == listed ? 0 : strverscmp(name, listed);

		if (!order)
			return;
		if (order < 0) {
			list->names[i] = name;
			name = listed;
		}
	}
	if (list->count < MAX_LISTED_NAMES)
		list->names[list->count++] = name;
	else
		list->has_more = true;
}
