/* JSON reports of release 0.1 hold whole command lines. */
#pragma once

#include <json-c/json.h>

/* Masks such a report in place, as if its trace had been masked. Leaves a later one alone. */
void mask_older_report(struct json_object *root);
