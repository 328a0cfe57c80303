#include "host/report/markup.h"

#include <string.h>

void put_markup_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		/* XML has no way to spell U+FFFE and U+FFFF. */
		if (strncmp(text, "\xEF\xBF", 2) == 0 && (unsigned char)text[2] >= 0xBE) {
			fputs("\uFFFD", out);
			text += 2;
		} else if (strchr("<>&\"", *text)) {
			fprintf(out, "&#%d;", *text);
		} else {
			fputc(*text, out);
		}
	}
}
