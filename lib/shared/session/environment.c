#include "shared/session/environment.h"

#include "shared/base/compiler.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SEPARATORS ": "

/* A block in a library's own pool has no guards, and the pool's pointers hide its leak. */
static const struct {
	char name[16], value[16];
} pool_switches[] = { { "G_SLICE", "always-malloc" }, { "PYTHONMALLOC", "malloc" } };

enum {
	/* Ours, and the array's end. */
	MOST_ADDED_ENTRIES = 3 + COUNT_OF(pool_switches)
};

bool environment_defines(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

/* The last of several counts, as it does for the loader. */
const char *environment_find(char *const environment[], const char *name)
{
	const char *value = NULL;

	for (; environment && *environment; environment++)
		if (environment_defines(*environment, name))
			value = *environment + strlen(name) + 1;
	return value;
}

static const char *preload_list(char *const environment[])
{
	const char *list = environment_find(environment, PRELOAD_VARIABLE);

	return list ? list : "";
}

static bool begins_with_library(const char *list, const char *library)
{
	return strcspn(list, SEPARATORS) == strlen(library) &&
	       strncmp(list, library, strlen(library)) == 0;
}

bool environment_suits(char *const environment[], const struct preload *preload)
{
	const char *list = preload_list(environment);
	const char *session = environment_find(environment, SESSION_VARIABLE);

	if (!preload->session)
		return !strstr(list, preload->runtime);
	/* Another recorder's session has made its own arrangements. */
	return session && (begins_with_library(list, preload->runtime) ||
	                   (*list && strcmp(session, preload->session) != 0));
}

size_t environment_room(char *const environment[], const char *runtime)
{
	size_t count = 0;

	while (environment && environment[count])
		count++;
	return (count + MOST_ADDED_ENTRIES) * sizeof(char *) + sizeof pool_switches +
	       sizeof PRELOAD_VARIABLE "=:" + strlen(preload_list(environment)) + strlen(runtime) +
	       sizeof SESSION_VARIABLE "=" + SESSION_VALUE_SIZE;
}

/* Appends the libraries of `list`, but for one, to the list that runs from `start` to `end`. */
static char *append_others(const char *start, char *end, const char *list, const char *except)
{
	while (*(list += strspn(list, SEPARATORS))) {
		size_t length = strcspn(list, SEPARATORS);

		if (!begins_with_library(list, except))
			end = mempcpy(stpcpy(end, end == start ? "" : ":"), list, length);
		list += length;
	}
	*end = '\0';
	return end;
}

char **environment_with(char *const environment[], const struct preload *preload, void *room)
{
	char **out = room;

	for (char *const *entry = environment; entry && *entry; entry++)
		if (!environment_defines(*entry, PRELOAD_VARIABLE) &&
		    !environment_defines(*entry, SESSION_VARIABLE))
			*out++ = *entry;
	char *text = (char *)(out + MOST_ADDED_ENTRIES);
	char *list = stpcpy(text, PRELOAD_VARIABLE "=");
	char *end = append_others(list, stpcpy(list, preload->session ? preload->runtime : ""),
	                          preload_list(environment), preload->runtime);

	if (*list)
		*out++ = text;
	if (preload->session) {
		*out++ = ++end;
		end = stpcpy(stpcpy(end, SESSION_VARIABLE "="), preload->session);
	}
	for (size_t i = 0; i < COUNT_OF(pool_switches) && preload->turns_pools_off; i++) {
		if (environment_find(environment, pool_switches[i].name))
			continue;
		*out++ = ++end;
		end = stpcpy(stpcpy(stpcpy(end, pool_switches[i].name), "="),
		             pool_switches[i].value);
	}
	*out = NULL;
	return room;
}

unsigned session_socket_address(const char *secret, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	/* A name that starts with a NUL is abstract: it leaves no file behind. */
	char *end = stpcpy(address->sun_path + 1, SESSION_SOCKET_PREFIX);

	end = mempcpy(end, secret, SESSION_SOCKET_LENGTH);
	return (unsigned)(end - (char *)address);
}
