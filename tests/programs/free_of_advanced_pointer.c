/* A parser moves its only pointer past leading blanks and then passes it to free. */
#include <stdlib.h>
#include <string.h>

int main(void)
{
	char *cursor = calloc(1, 40); /* SITE */

	strcpy(cursor, "   value");
	while (*cursor == ' ')
		cursor++;
	free(cursor);
	return 0;
}
