/* The profile as JSON, for the JSON report and the HTML page. See heaptrace-json(5). */
#pragma once

#include "host/analysis/profile/profile.h"
#include "host/json/json.h"

/* With the first `top` sites of each ranking. */
struct json_object *json_of_profile(const struct profile *profile, uint64_t top);

/* Adds each of the site's measures. */
void json_put_measures(struct json_object *object, const struct site *site);
/* Adds "sizes" and "lifetimes". */
void json_put_histograms(struct json_object *object, const struct profile *profile);
void json_put_mapping_figures(struct json_object *object, const struct mapping_site *site);
