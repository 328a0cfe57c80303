// app MAKER RELEASER: each of 0, 1 and 2 stands for malloc, new and new[] or their counterparts.
#include <cstdio>
#include <cstdlib>

struct with_destructor {
	long value;
	~with_destructor()
	{
		value = 0; /* wild write */
	}
};

#ifndef ELEMENT
#define ELEMENT char
#endif

static ELEMENT *new_block(char maker)
{
	if (maker == '0')
		return static_cast<ELEMENT *>(calloc(10, sizeof(ELEMENT))); /* allocation */
	if (maker == '1')
		return new ELEMENT(); /* allocation */
	return new ELEMENT[10]();     /* allocation */
}

int main(int, char **argv)
{
	ELEMENT *block = new_block(*argv[1]);

	if (*argv[2] == '0')
		free(block); /* culprit */
	else if (*argv[2] == '1')
		delete block; /* culprit */
	else
		delete[] block; /* culprit */
	puts("went on");
	return 0;
}
