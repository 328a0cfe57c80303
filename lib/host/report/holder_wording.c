#include "host/report/holder_wording.h"

#include "host/report/wording.h"

#include <inttypes.h>
#include <stdio.h>

const char holders_missing_advice[] =
	"not measured: record from the start, with --holders=always or a 'heaptrace snapshot'";

static struct phrase moment_phrase(struct holder_moment moment, const char *if_it_differs)
{
	struct phrase phrase;

	if (moment.snapshot && !moment.differs)
		snprintf(phrase.text, sizeof phrase.text, "snapshot %" PRIu32, moment.snapshot);
	else
		snprintf(phrase.text, sizeof phrase.text, "%s",
		         moment.differs ? if_it_differs : "the end");
	return phrase;
}

char *holders_heading(const struct holder_table *table, bool is_growth)
{
	struct phrase at = moment_phrase(table->at, "each one's latest scan");

	if (is_growth)
		return xasprintf("Which holders grew from %s to %s",
		                 moment_phrase(table->since, "earlier scans").text, at.text);
	return concat("Who keeps the memory alive", table->is_measured ? " at " : NULL, at.text,
	              NULL);
}
