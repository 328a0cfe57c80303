/* Takes a line's fields apart. The first failure sticks, so that a record is checked once. */
#pragma once

#include "shared/base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

struct fields {
	char *at; /* never at a blank */
	bool failed;
};

static inline bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t';
}

static inline char *skip_blanks(char *text)
{
	while (is_blank(*text))
		text++;
	return text;
}

/* 16 or more for what is no digit. A table, since a branch on each digit is often mispredicted. */
static inline unsigned digit_value(char letter)
{
	static const uint8_t plus_one[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
		12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};

	return plus_one[(unsigned char)letter] - 1U;
}

/* strtoull takes signs, and would be most of an import's time. Base 16 allows 0x. */
static ALWAYS_INLINE uint64_t take_digits(struct fields *fields, unsigned base)
{
	char *at = fields->at;
	uint64_t value = 0;
	bool overflows = false;
	unsigned digit;

	if (base == 16 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	const char *first = at;

	for (; (digit = digit_value(*at)) < base; at++) {
		overflows |= __builtin_mul_overflow(value, base, &value);
		overflows |= __builtin_add_overflow(value, digit, &value);
	}
	fields->failed |= overflows || at == first;
	fields->at = at;
	return value;
}

static ALWAYS_INLINE uint64_t take_number(struct fields *fields, unsigned base)
{
	uint64_t value = take_digits(fields, base);

	fields->failed |= *fields->at && !is_blank(*fields->at);
	fields->at = skip_blanks(fields->at);
	return value;
}

/* Takes the next field only if it is this word, in any letter case. */
static inline bool take_word(struct fields *fields, const char *word)
{
	size_t length = strlen(word);

	if ((*fields->at | 0x20) != (*word | 0x20) || strncasecmp(fields->at, word, length) != 0 ||
	    (fields->at[length] && !is_blank(fields->at[length])))
		return false;
	fields->at = skip_blanks(fields->at + length);
	return true;
}

static inline bool fields_are_used_up(const struct fields *fields)
{
	return !fields->failed && !*fields->at;
}
