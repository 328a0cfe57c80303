/* A table of options: what parsing, --help and completion all read. */
#pragma once

#include <stddef.h>

/* What a shell can offer for an option's value, besides its choices. */
enum option_completion {
	COMPLETE_CHOICE,          /* one of the choices; nothing if there are none */
	COMPLETE_CHOICE_LIST,     /* several, with commas between them */
	COMPLETE_CHOICE_AND_FILE, /* one, and after a colon a file */
	COMPLETE_FILE,
	COMPLETE_FOLDER
};

/* Stores the value. Returns NULL, or what was expected instead. */
typedef const char *option_setter(void *target, const char *value);

/* One row. A table ends with a row that has no name. */
struct option_spec {
	const char *name;
	const char *value; /* its name in the help, or NULL if the option takes none */
	/* "{}" stands for the list of choices. NULL keeps the option off the command line. */
	const char *help;
	option_setter *set;
	size_t offset; /* of the setter's target in the table's settings; 0 gives it all of them */
	const char *(*choice)(size_t index); /* NULL past the last; or NULL for free text */
	enum option_completion completion;
	char letter; /* or 0 */
};

static inline const char *option_set(const struct option_spec *option, void *settings,
                                     const char *value)
{
	return option->set((char *)settings + option->offset, value);
}
