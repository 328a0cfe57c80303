/* The kinds of finding, and the one table of what is known about each. Allocates nothing. */
#pragma once

#include "shared/base/vocabulary.h"

#include <assert.h>
#include <stdbool.h>

/* Each enum error_kind is a finding kind of the same value; the rest are found by analysis. */
enum finding_kind {
	FINDING_CRASH = ERROR_CRASH,
	FINDING_HANG = ERROR_KIND_COUNT,
	FINDING_LEAK,
	FINDING_UNFREED,
	FINDING_KIND_COUNT
};

static_assert(FINDING_KIND_COUNT <= 32, "a set of kinds is the bits of a uint32_t");

enum finding_class {
	FINDING_CLASS_BAD_ACCESS, /* a read or write of bytes that the program does not own */
	FINDING_CLASS_BAD_FREE,   /* a release that is wrong in itself */
	FINDING_CLASS_CRASH,
	FINDING_CLASS_HANG,
	FINDING_CLASS_LEAK
};

struct finding_kind_info {
	const char *name; /* in JSON and --fail-on, as SARIF's rule ID, and in fingerprints */
	enum finding_class class;
	uint8_t rank;       /* lower ranks are listed first, as they may explain the higher */
	bool leaves_damage; /* in guard bytes or freed bytes, where a later check can find it */
	const char *title;  /* a sentence without its full stop */
	const char *advice;
};

extern const struct finding_kind_info finding_kinds[FINDING_KIND_COUNT];

/* These take an enum finding_kind or an enum error_kind. */
static inline bool kind_has_class(unsigned kind, enum finding_class class)
{
	return finding_kinds[kind].class == class;
}

/* A bad access or a bad free: what the debug heap detects. */
static inline bool kind_is_heap_error(unsigned kind)
{
	return kind_has_class(kind, FINDING_CLASS_BAD_ACCESS) ||
	       kind_has_class(kind, FINDING_CLASS_BAD_FREE);
}

/* "double-free". */
const char *finding_kind_name(enum finding_kind kind);
const char *error_kind_name(enum error_kind kind);
/* False for a name that is no kind. */
bool finding_kind_parse(const char *name, enum finding_kind *kind);
