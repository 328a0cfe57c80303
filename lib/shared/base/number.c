#include "shared/base/number.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool parse_count(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return !errno && !*end;
}

bool parse_positive(const char *text, uint64_t *value)
{
	return parse_count(text, value) && *value;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char units[] = "kmgt";
	long double value = 0;
	long double divisor = 1;

	/* By hand, as strtold also takes signs, exponents, "inf" and the locale's comma. */
	if (!isdigit((unsigned char)*text))
		return false;
	for (; isdigit((unsigned char)*text); text++)
		value = value * 10 + (*text - '0');
	if (*text == '.' && isdigit((unsigned char)text[1])) {
		for (text++; isdigit((unsigned char)*text); text++) {
			value = value * 10 + (*text - '0');
			divisor *= 10;
		}
	}
	text += strspn(text, " ");
	const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : NULL;

	if (unit) {
		value *= (uint64_t)1 << (10 * (unit - units + 1));
		text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
	} else if (divisor > 1) {
		return false;
	}
	value /= divisor;
	if ((*text && strcasecmp(text, "b") != 0) || !(value <= (long double)UINT64_MAX))
		return false;
	*bytes = (uint64_t)value;
	return true;
}
