/* As little as a program can do and leak: all that is timed is a tool's fixed cost. */
#include <stdlib.h>

static void *volatile block;

int main(void)
{
	block = malloc(48);
	block = NULL;
	return 0;
}
