/* A guest list with three heap bugs, none of which shows when it runs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct guest {
	struct guest *next;
	char *name;
	int seat;
};

static char *copy_name(const char *name)
{
	char *copy = malloc(strlen(name)); /* no room for the final zero */

	return strcpy(copy, name);
}

static struct guest *invite(struct guest *list, char *name, int seat)
{
	struct guest *guest = malloc(sizeof *guest);

	*guest = (struct guest){ list, name, seat };
	printf("%s has seat %d\n", name, seat);
	return guest;
}

static struct guest *cancel_first(struct guest *list)
{
	struct guest *rest = list->next;

	free(list->name);
	free(list);
	list->seat = 0; /* already freed */
	return rest;
}

int main(void)
{
	struct guest *list = invite(NULL, strdup("Ada"), 1);

	list = invite(list, copy_name("Grace"), 2);
	list = cancel_first(list);
	free(list); /* but not its name */
	return 0;
}
