#include "cli/window_options.h"

#include "shared/base/number.h"

#include <math.h>
#include <strings.h>

bool parse_time(const char *value, uint32_t *milliseconds)
{
	static const struct {
		const char *name;
		double ms;
	} units[] = { { "ms", 1 }, { "s", 1e3 }, { "m", 60e3 }, { "min", 60e3 }, { "h", 3600e3 } };
	size_t digits = strspn(value, "0123456789.");
	char *end;
	double number = strtod(value, &end);

	if (!digits || end != value + digits)
		return false;
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		double ms = round(number * units[i].ms);

		if (strcasecmp(end + strspn(end, " "), units[i].name) == 0 && ms < UINT32_MAX) {
			*milliseconds = (uint32_t)ms;
			return true;
		}
	}
	return false;
}

static bool set_snapshot(struct window_bound *bound, const char *value)
{
	uint64_t number;

	if (strncasecmp(value, "snapshot", strlen("snapshot")) == 0) {
		value += strlen("snapshot");
		value += *value && strchr(" :-=", *value);
	}
	if (!parse_positive(value, &number) || number > UINT32_MAX)
		return false;
	bound->snapshot = (uint32_t)number;
	return true;
}

static const char *set_bound(void *target, const char *value)
{
	struct window_bound *bound = target;

	*bound = (struct window_bound){ .is_set = true };
	return strcmp(value, "0") == 0 || parse_time(value, &bound->ms) ||
	                       set_snapshot(bound, value)
	               ? NULL
	               : "a time such as 500ms, 10s or 2m, or a snapshot's number";
}

static const struct option_spec window_option_table[] = {
	{ "since", "WHEN", "show what was allocated after this time (10s) or snapshot (1)",
	  .set = set_bound, .offset = offsetof(struct time_window, since) },
	{ "until", "WHEN", "and before this one, and was still live then", .set = set_bound,
	  .offset = offsetof(struct time_window, until) },
	{ 0 },
};

void add_window_options(struct cli_options *cli, struct time_window *window)
{
	cli_add(cli, window_option_table, window);
}
