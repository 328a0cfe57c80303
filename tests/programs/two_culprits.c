/* two_culprits KIND FUNCTION...: each function that is named misuses one and the same block. */
#include <stdlib.h>
#include <string.h>

static volatile char sink;
static volatile size_t length = 4;

static void first(char *at, char kind)
{
	char copy[8];

	if (kind == 'w') {
		at[0] = 1;
		at[1] = 2;
	} else if (kind == 'c') {
		memcpy(copy, at, length);
	} else if (kind == 'f') {
		free(at);
	} else {
		sink = at[0];
		sink = at[1];
	}
}

static void second(char *at, char kind)
{
	if (kind == 'w')
		at[2] = 3;
	else if (kind == 'f')
		free(at);
	else
		sink = at[2];
}

/* KIND is write (past the end), or read, copy or free (after free). */
int main(int argc, char **argv)
{
	char kind = argv[1][0];
	char *block = malloc(24);

	if (kind != 'w')
		free(block);
	for (int i = 2; i < argc; i++)
		(strcmp(argv[i], "first") == 0 ? first : second)(block + (kind == 'w' ? 24 : 0),
		                                                 kind);
	if (kind == 'w')
		free(block);
	return 0;
}
