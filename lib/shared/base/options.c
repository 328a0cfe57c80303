#include "shared/base/options.h"

#include "shared/base/compiler.h"
#include "shared/base/number.h"

#include <string.h>
#include <strings.h>

static const char *set_guard(struct heap_options *options, const char *value)
{
	static const char *const styles[] = { [GUARD_AUTO] = "auto",
		                              [GUARD_BYTES] = "bytes",
		                              [GUARD_PAGE] = "page",
		                              [GUARD_PAGE_BEFORE] = "page-before" };

	for (size_t style = 0; style < COUNT_OF(styles); style++) {
		if (strcasecmp(value, styles[style]) == 0) {
			options->guard = (enum guard_style)style;
			return NULL;
		}
	}
	return "auto, bytes, page or page-before";
}

static const char *set_fill(struct heap_options *options, const char *value)
{
	uint64_t byte;

	if (!parse_count(value, &byte) || byte > UINT8_MAX)
		return "a byte such as 0xCD";
	options->fill = (uint8_t)byte;
	return NULL;
}

static bool set_choice(bool *flag, const char *value, const char *yes, const char *no)
{
	*flag = strcasecmp(value, yes) == 0;
	return *flag || strcasecmp(value, no) == 0;
}

static const char *set_request(uint64_t *request, const char *value)
{
	return parse_count(value, request) && *request ? NULL : "a request ID, from 1";
}

const char *heap_option_set(struct heap_options *options, const char *name, const char *value)
{
	if (strcasecmp(name, "guard") == 0)
		return set_guard(options, value);
	if (strcasecmp(name, "fill") == 0)
		return set_fill(options, value);
	if (strcasecmp(name, "quarantine") == 0)
		return parse_size(value, &options->quarantine_bytes) ? NULL : "a size such as 16M";
	if (strcasecmp(name, "check-every") == 0)
		return parse_count(value, &options->check_every) ? NULL : "a number of calls";
	if (strcasecmp(name, "break") == 0)
		return set_request(&options->break_at, value);
	if (strcasecmp(name, "fail-at") == 0)
		return set_request(&options->fail_at, value);
	if (strcasecmp(name, "fail-stack") == 0)
		return parse_count(value, &options->fail_stack) && options->fail_stack
		               ? NULL
		               : "a key that sweep has printed";
	if (strcasecmp(name, "watch") == 0)
		return set_request(&options->watch, value);
	if (strcasecmp(name, "on-error") == 0)
		return set_choice(&options->abort_on_error, value, "abort", "continue")
		               ? NULL
		               : "abort or continue";
	if (strcasecmp(name, "leaks") == 0)
		return set_choice(&options->list_leaks, value, "yes", "no") ? NULL : "yes or no";
	return "one of on-error, guard, fill, quarantine, check-every, watch, break, fail-at, "
	       "fail-stack, leaks";
}
