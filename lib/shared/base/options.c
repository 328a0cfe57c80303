#include "shared/base/options.h"

#include "shared/base/number.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *guard_choice(size_t index)
{
	static const char *const names[] = { [GUARD_AUTO] = "auto",
		                             [GUARD_BYTES] = "bytes",
		                             [GUARD_PAGE] = "page",
		                             [GUARD_PAGE_BEFORE] = "page-before",
		                             NULL };

	return names[index];
}

static const char *on_error_choice(size_t index)
{
	static const char *const names[] = { "abort", "continue", NULL };

	return names[index];
}

static const char *access_choice(size_t index)
{
	static const char *const names[] = { "all", "none", NULL };

	return names[index];
}

static const char *set_guard(void *style, const char *value)
{
	for (size_t i = 0; guard_choice(i); i++) {
		if (strcasecmp(value, guard_choice(i)) == 0) {
			*(enum guard_style *)style = (enum guard_style)i;
			return NULL;
		}
	}
	return "auto, bytes, page or page-before";
}

static const char *set_fill(void *fill, const char *value)
{
	uint64_t byte;

	if (!parse_count(value, &byte) || byte > UINT8_MAX)
		return "a byte such as 0xCD";
	*(uint8_t *)fill = (uint8_t)byte;
	return NULL;
}

static bool set_choice(bool *flag, const char *value, const char *yes, const char *no)
{
	*flag = strcasecmp(value, yes) == 0;
	return *flag || strcasecmp(value, no) == 0;
}

static const char *set_on_error(void *aborts, const char *value)
{
	return set_choice(aborts, value, "abort", "continue") ? NULL : "abort or continue";
}

static const char *set_access(void *checks, const char *value)
{
	return set_choice(checks, value, "all", "none") ? NULL : "all or none";
}

static const char *set_yes_or_no(void *flag, const char *value)
{
	return set_choice(flag, value, "yes", "no") ? NULL : "yes or no";
}

static const char *set_size(void *bytes, const char *value)
{
	return parse_size(value, bytes) ? NULL : "a size such as 16M";
}

static const char *set_call_count(void *count, const char *value)
{
	return parse_count(value, count) ? NULL : "a number of calls";
}

static const char *set_request(void *request, const char *value)
{
	return parse_positive(value, request) ? NULL : "a request ID, from 1";
}

static const char *set_stack_key(void *key, const char *value)
{
	return parse_positive(value, key) ? NULL : "a key that sweep has printed";
}

const struct option_spec heap_option_table[] = {
	{ "on-error", "ACTION", "continue (the default) or abort at a heap error",
	  .set = set_on_error, .offset = offsetof(struct heap_options, abort_on_error),
	  .choice = on_error_choice },
	{ "access", "WHICH", "reads and writes to check: all (the default) or none",
	  .set = set_access, .offset = offsetof(struct heap_options, checks_access),
	  .choice = access_choice },
	{ "guard", "STYLE", "bytes (the default; also auto), page or page-before", .set = set_guard,
	  .offset = offsetof(struct heap_options, guard), .choice = guard_choice },
	{ "fill", "BYTE", "the value of new bytes (0xCC)", .set = set_fill,
	  .offset = offsetof(struct heap_options, fill) },
	{ "quarantine", "SIZE", "freed bytes that a process holds back (20M)", .set = set_size,
	  .offset = offsetof(struct heap_options, quarantine_bytes) },
	{ "check-every", "N", "check the whole heap at every Nth call", .set = set_call_count,
	  .offset = offsetof(struct heap_options, check_every) },
	{ "watch", "REQUEST", "give this block page guards, and never reuse it", .set = set_request,
	  .offset = offsetof(struct heap_options, watch) },
	{ "break", "REQUEST", "stop in the debugger at this allocation", .set = set_request,
	  .offset = offsetof(struct heap_options, break_at) },
	{ "fail-at", "REQUEST", "make this allocation fail", .set = set_request,
	  .offset = offsetof(struct heap_options, fail_at) },
	{ "fail-stack", "KEY", "make the first allocation of a stack fail; sweep prints KEY",
	  .set = set_stack_key, .offset = offsetof(struct heap_options, fail_stack) },
	{ "leaks", "ANSWER", NULL, .set = set_yes_or_no,
	  .offset = offsetof(struct heap_options, list_leaks) },
	{ 0 },
};

static const char *list_names(void)
{
	static char list[256];

	list[0] = '\0';
	for (const struct option_spec *option = heap_option_table; option->name; option++) {
		size_t used = strlen(list);

		snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "one of ",
		         option->name);
	}
	return list;
}

const char *heap_option_set(struct heap_options *options, const char *name, const char *value)
{
	for (const struct option_spec *option = heap_option_table; option->name; option++)
		if (strcasecmp(name, option->name) == 0)
			return option_set(option, options, value);
	return list_names();
}
