/* Prints its pid, and answers each line of its input with a sum that it works out in the heap. */
#define HAS_OWN_MAIN
#include "excess.h"

#include <sys/prctl.h>

static int answer(int number)
{
	int *pair = malloc(2 * sizeof *pair);

	pair[0] = number;
	pair[1] = 40;
	number = pair[0] + pair[1];
	free(pair);
	READ_AT_EDGE();
	return number;
}

int main(void)
{
	char line[64];

	/* Yama would let only an ancestor attach. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		printf("%d\n", answer(atoi(line)));
	puts("went on");
	return 0;
}
