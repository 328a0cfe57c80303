#include "guest/hooks/lent_environment.h"

#include "shared/system/pages.h"
#include "shared/system/slow_lock.h"

#include <string.h>
#include <unistd.h>

/* All under the slow lock. The copy is never unmapped: another thread may still be reading it. */
static unsigned borrowers;
static char **own, **copy;
static size_t copy_size;
/* The program's own entries for the variables that the copy changes. */
static char *own_preload, *own_session;

static char *entry_for(const char *name)
{
	const char *value = environment_find(environ, name);

	return value ? (char *)value - strlen(name) - 1 : NULL;
}

static bool swap(const struct preload *preload)
{
	if (environment_suits(environ, preload))
		return false;
	size_t room = environment_room(environ, preload->runtime);

	/* The last copy may still be in use, if only because its thread was cancelled. */
	if (room > copy_size || borrowers) {
		copy = pages_keep(2 * room);
		copy_size = copy ? 2 * room : 0;
	}
	if (!copy)
		return false;
	own = environ;
	own_preload = entry_for(PRELOAD_VARIABLE);
	own_session = entry_for(SESSION_VARIABLE);
	environ = environment_with(own, preload, copy);
	return true;
}

bool lent_environment_begin(const struct preload *preload)
{
	slow_lock();
	bool is_lent = swap(preload) || borrowers;

	borrowers += is_lent;
	slow_unlock();
	return is_lent;
}

/* What an entry of the copy stands for in the program's environment; NULL if it was added. */
static char *own_entry(char *entry)
{
	if ((uintptr_t)entry - (uintptr_t)copy >= copy_size)
		return entry;
	if (environment_defines(entry, PRELOAD_VARIABLE))
		return own_preload;
	return environment_defines(entry, SESSION_VARIABLE) ? own_session : NULL;
}

/* Writes only what differs, since the program's array may be read-only. */
static void strip_into(char **out, char *const *entries)
{
	for (;; entries++) {
		char *entry = own_entry(*entries);

		if (*entries && !entry)
			continue;
		if (*out != entry)
			*out = entry;
		if (!*out++)
			return;
	}
}

/* setenv of a new name moves `environ` to an array of libc's. All else changes it in place. */
void lent_environment_end(void)
{
	slow_lock();
	if (!--borrowers && environ) {
		char **target = environ == copy ? own : environ;

		if (target)
			strip_into(target, environ);
		environ = target;
	}
	slow_unlock();
}
