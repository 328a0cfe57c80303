/* Text inside XML and HTML. */
#pragma once

#include <stdio.h>

/* Safe in an element and in a double-quoted attribute. `text` is valid UTF-8 without controls. */
void put_markup_text(FILE *out, const char *text);
