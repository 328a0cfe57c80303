/* Makes a user's bytes (symbols, paths, arguments) safe to show. Results are the caller's. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Valid UTF-8: each byte that is not becomes U+FFFD. */
char *text_as_utf8(const char *bytes);
/* One line that cannot steer a terminal: controls and invalid bytes become \xNN. */
char *text_for_terminal(const char *bytes);
/* Valid UTF-8 for formats that escape only ASCII's controls: the others become \uNNNN. */
char *text_with_unicode_escapes(const char *bytes);
/* For a rule that must match the text: controls and invalid bytes become stars. */
char *text_as_pattern(const char *bytes);

/* "a, b or c": the words that `word_at` gives for 0, 1, 2, until it gives NULL. */
char *text_list(const char *(*word_at)(size_t index), const char *conjunction);

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}
