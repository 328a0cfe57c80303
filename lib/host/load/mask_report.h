/* Release 0.1 masked nothing, so its JSON reports are masked as they are read. */
#pragma once

#include "host/util/secrets.h"

#include <json-c/json.h>

/* All but its findings. */
void mask_older_report(const struct secrets *secrets, struct json_object *root);
void mask_older_finding(const struct secrets *secrets, struct json_object *finding);
